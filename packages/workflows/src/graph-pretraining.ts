// What the methods that train an encoder on a graph's texts have in common.
import { createHash } from 'node:crypto';
import { fingerprintGraph, KgError, silentReporter, type IndexedGraph } from 'keplm/core';
import type { EntityTexts, TextSources } from 'keplm/description-encoders';
import { loadEncoder, type Encoder } from 'keplm/encoder';
import { withDevice, type Device, type Feeds } from 'keplm/engine';
import { withValidationSplit } from 'keplm/evaluation';
import { Run, train, type Method, type TrainingResult, type TrainingSettings } from 'keplm/trainer';
import type { StoreOptions } from './open-store';
import { loadTrainingGraph } from './train-embeddings';
import { splitJob, type TrainingJob } from './training-job';

export type GraphPretrainingOptions<Settings> = TrainingJob &
  StoreOptions &
  Partial<Settings> & {
    /** A hub name, a Hugging Face folder or a run. */
    encoder: string;
  };

type RunSettings<Settings> = Settings & {
  /** What training started from, as it was named. */
  encoder: string;
  /** Of the texts, the corpus and the tokenizer, which the graph's own fingerprint leaves out. */
  textFingerprint: string;
};

export interface GraphPretrainingResult<Settings> extends TrainingResult {
  fingerprint: string;
  settings: RunSettings<Settings>;
  /** The Hugging Face folder. */
  encoder: string;
  texts: TextSources;
}

export interface GraphRecipe<Settings extends TrainingSettings> {
  kind: string;
  /** Of any text that it reads beside the graph's. */
  corpusFingerprint?: string;
  /** Whether `defaults` sizes a step for all the ranks together. */
  sizedForRanks?: boolean;
  defaults(encoder: Encoder, graph: IndexedGraph, given: Partial<Settings>): Settings | Promise<Settings>;
  /** Refuses settings that cannot work, and claims the memory. */
  check(encoder: Encoder, graph: IndexedGraph, settings: Settings): void;
  entityTexts(graph: IndexedGraph, settings: Settings): EntityTexts;
  method(encoder: Encoder, graph: IndexedGraph, run: Run<Settings>, device: Device): Method<Feeds>;
}

function fingerprintTexts({ entities, relations }: IndexedGraph, { tokenizer }: Encoder, corpus = ''): string {
  const hash = createHash('sha256').update(tokenizer.files['tokenizer.json']);
  for (const column of [entities.names, entities.descriptions, relations.names, relations.descriptions])
    if (column) hash.update(column.offsets).update(column.bytes);
  return hash.update(corpus).digest('hex').slice(0, 16);
}

export async function pretrainOnGraph<Settings extends TrainingSettings>(
  options: GraphPretrainingOptions<NoInfer<Settings>>,
  recipe: GraphRecipe<Settings>,
): Promise<GraphPretrainingResult<Settings>> {
  const [job, { store, encoder: source, ...rest }] = splitJob<GraphPretrainingOptions<unknown>>(options);
  const given = rest as Partial<RunSettings<Settings>>;
  const { reporter = silentReporter } = job;
  if (store === undefined) throw new KgError('KG_USAGE', 'This method learns from a graph', 'Give --store');
  const stored = await loadTrainingGraph(store, true);
  const encoder = await loadEncoder(source, job);

  const [fingerprint, textFingerprint] = [
    fingerprintGraph(stored),
    fingerprintTexts(stored, encoder, recipe.corpusFingerprint),
  ];
  const defaults = { ...(await recipe.defaults(encoder, stored, given)), encoder: source, textFingerprint };
  const { kind, sizedForRanks } = recipe;
  const run = await Run.plan<RunSettings<Settings>>({ ...job, kind, fingerprint, defaults, given, sizedForRanks });
  const { settings } = run;
  if (settings.textFingerprint !== textFingerprint) {
    const problem = `The run at ${run.folder} was started with other descriptions, another corpus or another encoder`;
    throw new KgError('KG_MISMATCH', problem, 'Resume it as it was started, or give another --out');
  }
  recipe.check(encoder, stored, settings);

  const graph = withValidationSplit(stored, settings.seed);
  const heldOut = (graph.triples.valid.length - stored.triples.valid.length) / 3;
  if (heldOut > 0)
    reporter.message(`The store has no validation split, so ${heldOut} training triples are held out as one.`);
  const texts = recipe.entityTexts(graph, settings).sources();
  reporter.message(
    `Entities read by description: ${texts.description}; by name only: ${texts.name}; by id only: ${texts.id}.`,
  );
  const result = await withDevice(job, (device) =>
    train(recipe.method(encoder, graph, run, device), run, device, { ...job, graph }),
  );
  return { ...result, encoder: run.path('encoder'), texts, fingerprint, settings };
}
