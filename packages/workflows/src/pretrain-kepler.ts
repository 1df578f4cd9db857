import { createHash } from 'node:crypto';
import { fingerprintGraph, KgError, silentReporter, type IndexedGraph } from 'keplm/core';
import {
  checkKeplerSettings,
  defaultKeplerSettings,
  EntityTexts,
  keplerMemory,
  keplerMethod,
  SubgraphSampler,
  TripleIndex,
  USUAL_MAX_LENGTH,
  type KeplerSettings,
  type TextSources,
} from 'keplm/description-encoders';
import { loadEncoder, type Encoder } from 'keplm/encoder';
import { withDevice } from 'keplm/engine';
import { withValidationSplit } from 'keplm/evaluation';
import { claimMemory, Run, train, type TrainingResult } from 'keplm/trainer';
import { Corpus } from './corpus';
import type { StoreOptions } from './open-store';
import { loadTrainingGraph } from './train-embeddings';
import { splitJob, type TrainingJob } from './training-job';

export interface KeplerOptions extends TrainingJob, StoreOptions, Partial<KeplerSettings> {
  /** A hub name, a Hugging Face folder or a run. */
  encoder: string;
  /** Masked-LM text, a document a line. Without it, the texts of training entities serve. */
  corpus?: string;
}

interface RunSettings extends KeplerSettings {
  /** What training started from, as it was named. */
  encoder: string;
  /** Of the entities' texts, the corpus and the tokenizer, which the graph's own fingerprint leaves out. */
  textFingerprint: string;
}

export interface KeplerResult extends TrainingResult {
  fingerprint: string;
  settings: RunSettings;
  /** The Hugging Face folder. */
  encoder: string;
  texts: TextSources;
}

function fingerprintTexts({ entities }: IndexedGraph, { tokenizer }: Encoder, corpus?: Corpus): string {
  const hash = createHash('sha256').update(tokenizer.files['tokenizer.json']);
  for (const column of [entities.names, entities.descriptions])
    if (column) hash.update(column.offsets).update(column.bytes);
  return hash
    .update(corpus?.fingerprint ?? '')
    .digest('hex')
    .slice(0, 16);
}

export async function pretrainKepler({ store, corpus, ...options }: KeplerOptions): Promise<KeplerResult> {
  if (store === undefined) throw new KgError('KG_USAGE', 'KEPLER learns from a graph', 'Give --store');
  if (corpus !== undefined && options.mlmShare === 0)
    throw new KgError('KG_USAGE', 'With --mlm-share 0 the corpus would not be read', 'Leave out one of them');
  const stored = await loadTrainingGraph(store, true);
  if (corpus === undefined) return trainKepler(options, stored);
  return Corpus.use({ corpus }, options, (passages) => trainKepler(options, stored, passages));
}

async function trainKepler(
  options: Omit<KeplerOptions, 'store' | 'corpus'>,
  stored: IndexedGraph,
  corpus?: Corpus,
): Promise<KeplerResult> {
  const [job, { encoder: source, ...given }] = splitJob(options);
  const { reporter = silentReporter } = job;
  const encoder = await loadEncoder(source, job);
  const texts = new EntityTexts(stored.entities);
  const samplerOf = ({ triples }: IndexedGraph): SubgraphSampler =>
    new SubgraphSampler(new TripleIndex(triples.train, texts.length), texts, encoder.tokenizer);

  const storedSampler = samplerOf(stored);
  const maxLength = encoder.maxLength(given.maxLength, USUAL_MAX_LENGTH);
  const [fingerprint, textFingerprint] = [fingerprintGraph(stored), fingerprintTexts(stored, encoder, corpus)];
  const recipe = await defaultKeplerSettings(storedSampler, encoder.bert.config.hidden_size, { ...given, maxLength });
  const defaults = { ...recipe, encoder: source, textFingerprint };
  const run = await Run.plan<RunSettings>({ ...job, kind: 'kepler', fingerprint, defaults, given });
  const { settings } = run;
  if (settings.textFingerprint !== textFingerprint) {
    const problem = `The run at ${run.folder} was started with other descriptions, another corpus or another encoder`;
    throw new KgError('KG_MISMATCH', problem, 'Resume it as it was started, or give another --out');
  }
  checkKeplerSettings(settings);
  claimMemory(
    keplerMemory(encoder, stored, settings),
    'Lower --batch-tokens or --batch-size, or use a smaller encoder',
    reporter,
  );

  const graph = withValidationSplit(stored, settings.seed);
  if (graph !== stored)
    reporter.message(
      `The store has no validation split, so ${graph.triples.valid.length / 3} training triples are held out as one.`,
    );
  const sources = texts.sources();
  reporter.message(
    `Entities read by description: ${sources.description}; by name only: ${sources.name}; by id only: ${sources.id}.`,
  );
  const sampler = graph === stored ? storedSampler : samplerOf(graph);
  return withDevice(job, async (device) => {
    const method = keplerMethod({ encoder, graph, sampler, corpus }, run, device, job);
    const result = await train(method, run, device, { ...job, graph });
    return { ...result, encoder: run.path('encoder'), texts: sources, fingerprint, settings };
  });
}
