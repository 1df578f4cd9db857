import { createHash } from 'node:crypto';
import { fingerprintGraph, KgError, silentReporter, type IndexedGraph } from 'keplm/core';
import {
  biEncoderMemory,
  biEncoderMethod,
  checkBiEncoderSettings,
  defaultBiEncoderSettings,
  EntityTexts,
  TripleIndex,
  type BiEncoderSettings,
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

export interface KeplerOptions extends TrainingJob, StoreOptions, Partial<Omit<BiEncoderSettings, 'passVectors'>> {
  /** A hub name, a Hugging Face folder or a run. */
  encoder: string;
  /** Masked-LM text, a document a line. Without it, the texts of training entities serve. */
  corpus?: string;
}

interface RunSettings extends BiEncoderSettings {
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

function fingerprintTexts({ entities, relations }: IndexedGraph, { tokenizer }: Encoder, corpus?: Corpus): string {
  const hash = createHash('sha256').update(tokenizer.files['tokenizer.json']);
  for (const column of [entities.names, entities.descriptions, relations.names, relations.descriptions])
    if (column) hash.update(column.offsets).update(column.bytes);
  return hash
    .update(corpus?.fingerprint ?? '')
    .digest('hex')
    .slice(0, 16);
}

export type ContrastiveOptions = Omit<KeplerOptions, 'variant' | 'paper' | 'pool' | 'loss' | 'negatives'>;

export function pretrainKepler(options: KeplerOptions): Promise<KeplerResult> {
  const { variant, corpus } = options;
  if (variant === 'wiki' && corpus === undefined)
    throw new KgError(
      'KG_USAGE',
      'The wiki variant does masked LM on ordinary text',
      'Give --corpus, or --variant only-desc',
    );
  if (variant === 'only-desc' && corpus !== undefined)
    throw new KgError('KG_USAGE', 'The only-desc variant would not read the corpus', 'Leave out one of them');
  return pretrainBiEncoder('kepler', corpus === undefined ? 'only-desc' : 'wiki', options);
}

export const pretrainContrastive = (options: ContrastiveOptions): Promise<KeplerResult> =>
  pretrainBiEncoder('contrastive', 'contrastive', options);

async function pretrainBiEncoder(
  kind: string,
  variant: BiEncoderSettings['variant'],
  { store, corpus, ...options }: KeplerOptions,
): Promise<KeplerResult> {
  if (store === undefined) throw new KgError('KG_USAGE', 'This method learns from a graph', 'Give --store');
  const stored = await loadTrainingGraph(store, true);
  const trainOn = (passages?: Corpus): Promise<KeplerResult> =>
    trainBiEncoder(kind, variant, options, stored, passages);
  return corpus === undefined ? trainOn() : Corpus.use({ corpus }, options, trainOn);
}

async function trainBiEncoder(
  kind: string,
  usualVariant: BiEncoderSettings['variant'],
  options: Omit<KeplerOptions, 'store' | 'corpus'>,
  stored: IndexedGraph,
  corpus?: Corpus,
): Promise<KeplerResult> {
  const [job, { encoder: source, ...given }] = splitJob(options);
  const { reporter = silentReporter } = job;
  const encoder = await loadEncoder(source, job);
  const index = new TripleIndex(stored.triples.train, stored.entities.ids.length);
  const [fingerprint, textFingerprint] = [fingerprintGraph(stored), fingerprintTexts(stored, encoder, corpus)];
  const recipe = await defaultBiEncoderSettings(
    encoder,
    stored,
    { ...given, variant: given.variant ?? usualVariant },
    index,
  );
  const defaults = { ...recipe, encoder: source, textFingerprint };
  const run = await Run.plan<RunSettings>({ ...job, kind, fingerprint, defaults, given });
  const { settings } = run;
  if (settings.textFingerprint !== textFingerprint) {
    const problem = `The run at ${run.folder} was started with other descriptions, another corpus or another encoder`;
    throw new KgError('KG_MISMATCH', problem, 'Resume it as it was started, or give another --out');
  }
  if (corpus && settings.mlmShare === 0)
    throw new KgError(
      'KG_USAGE',
      'With no masked LM the corpus would not be read',
      'Leave it out, or give --mlm-share',
    );
  checkBiEncoderSettings(settings, encoder.bert.config.hidden_size);
  claimMemory(
    biEncoderMemory(encoder, stored, settings),
    'Lower --pass-tokens or --batch-size, or use a smaller encoder',
    reporter,
  );

  const graph = withValidationSplit(stored, settings.seed);
  if (graph !== stored)
    reporter.message(
      `The store has no validation split, so ${graph.triples.valid.length / 3} training triples are held out as one.`,
    );
  const sources = new EntityTexts(stored.entities).sources();
  reporter.message(
    `Entities read by description: ${sources.description}; by name only: ${sources.name}; by id only: ${sources.id}.`,
  );
  return withDevice(job, async (device) => {
    const method = biEncoderMethod(
      { encoder, graph, index: graph === stored ? index : undefined, corpus },
      run,
      device,
      job,
    );
    const result = await train(method, run, device, { ...job, graph });
    return { ...result, encoder: run.path('encoder'), texts: sources, fingerprint, settings };
  });
}
