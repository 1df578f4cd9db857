import { fingerprintGraph, KgError, ranks, silentReporter, type IndexedGraph } from 'keplm/core';
import {
  checkEmbeddingSettings,
  defaultSettings,
  embeddingMethod,
  Embeddings,
  findModel,
  partitionedMethod,
  partitionsWithin,
  presetSettings,
  sizeOfGraph,
  trainingMemory,
  WarmStart,
  type EmbeddingSettings,
} from 'keplm/embeddings';
import { withDevice, type Device, type Feeds } from 'keplm/engine';
import { withValidationSplit } from 'keplm/evaluation';
import { claimMemory, overlaySettings, Run, train, type Method, type TrainingResult } from 'keplm/trainer';
import { loadGraph, type StoreOptions } from './open-store';
import { splitJob, type TrainingJob } from './training-job';

export interface TrainEmbeddingsOptions extends TrainingJob, StoreOptions, Partial<EmbeddingSettings> {
  model: string;
  /** A benchmark's tuned settings, under any given here. */
  preset?: string;
  /** An earlier run whose vectors start this one, for a graph that has grown. */
  warmStart?: string;
  /** Gigabytes for each rank. It picks the fewest partitions that fit. */
  maxMemory?: number;
}

export interface EmbeddingResult extends TrainingResult {
  fingerprint: string;
  settings: EmbeddingSettings;
}

/** A snapshot to train on. */
export async function loadTrainingGraph(store: string, descriptions = false): Promise<IndexedGraph> {
  const graph = await loadGraph({ store, descriptions });
  if (graph.triples.train.length > 0) return graph;
  throw new KgError('KG_NOT_FOUND', `The store at ${store} has no training triples`, 'Import some with kg import');
}

function describePartitions(partitions: number): string {
  const { count } = ranks();
  const advice =
    partitions % (2 * count) === 0
      ? ''
      : ` Some will be idle at times: a multiple of ${2 * count} suits ${count} ranks.`;
  return `The entities are in ${partitions} partitions on disk, and each rank holds two at a time.${advice}`;
}

/** Trains knowledge embeddings on a store's training triples, and keeps the model that validates best. */
export async function trainEmbeddings(options: TrainEmbeddingsOptions): Promise<EmbeddingResult> {
  const [job, { store, preset, warmStart, maxMemory, ...asked }] = splitJob(options);
  const { reporter = silentReporter } = job;
  if (maxMemory !== undefined && asked.partitions !== undefined)
    throw new KgError('KG_USAGE', '--max-memory picks the number of partitions', 'Give it or --partitions');
  const model = findModel(asked.model);
  const presets = preset === undefined ? {} : presetSettings(preset, model);
  const stored = await loadTrainingGraph(store);
  const size = sizeOfGraph(stored);
  const fingerprint = fingerprintGraph(stored);
  const earlier = warmStart === undefined ? undefined : await WarmStart.open(warmStart, model, stored);

  const given = { ...asked, model: model.name };
  const defaults = { ...overlaySettings(defaultSettings(model, size), presets), ...earlier?.settings };
  if (maxMemory !== undefined) {
    const wanted = overlaySettings(defaults, given);
    const whole = { ...wanted, batchSize: wanted.batchSize * ranks().count };
    defaults.partitions = partitionsWithin(1e9 * maxMemory, whole, size);
  }
  const run = await Run.plan<EmbeddingSettings>({ ...job, kind: 'embeddings', fingerprint, defaults, given });
  const { settings } = run;
  checkEmbeddingSettings(settings);
  const { partitions } = settings;
  if (partitions && earlier)
    throw new KgError('KG_USAGE', 'A warm start needs the whole table in memory', 'Train it with no partitions');
  claimMemory(
    trainingMemory(settings, size),
    'Give --max-memory, or lower --dim, --batch-size or --negatives',
    reporter,
  );
  if (partitions) reporter.message(describePartitions(partitions));

  const graph = run.resuming ? await run.loadGraph() : withValidationSplit(stored, settings.seed, earlier?.learned);
  if (stored.triples.valid.length === 0) {
    reporter.message(
      `The store has no validation split, so ${graph.triples.valid.length / 3} training triples are held out as one.`,
    );
  }
  async function wholeMethod(device: Device): Promise<Method<Feeds>> {
    const embeddings = new Embeddings(model, { ...size, dim: settings.dim, reciprocal: settings.reciprocal });
    if (!run.resuming) {
      embeddings.initialize(settings);
      await earlier?.copyInto(embeddings, reporter);
    }
    return embeddingMethod(embeddings, graph, settings, device);
  }
  return withDevice(job, async (device) => {
    const method: Method<Feeds> = partitions ? partitionedMethod(graph, run, device) : await wholeMethod(device);
    return { ...(await train(method, run, device, { ...job, graph })), fingerprint, settings };
  });
}
