import { fingerprintGraph, KgError, silentReporter, type IndexedGraph } from 'keplm/core';
import {
  checkEmbeddingSettings,
  defaultSettings,
  embeddingMethod,
  Embeddings,
  findModel,
  presetSettings,
  sizeOfGraph,
  trainingMemory,
  WarmStart,
  type EmbeddingSettings,
} from 'keplm/embeddings';
import { withDevice } from 'keplm/engine';
import { withValidationSplit } from 'keplm/evaluation';
import { claimMemory, overlaySettings, Run, train, type TrainingResult } from 'keplm/trainer';
import { loadGraph, type StoreOptions } from './open-store';
import { splitJob, type TrainingJob } from './training-job';

export interface TrainEmbeddingsOptions extends TrainingJob, StoreOptions, Partial<EmbeddingSettings> {
  model: string;
  /** A benchmark's tuned settings, under any given here. */
  preset?: string;
  /** An earlier run whose vectors start this one, for a graph that has grown. */
  warmStart?: string;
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

/** Trains knowledge embeddings on a store's training triples, and keeps the model that validates best. */
export async function trainEmbeddings(options: TrainEmbeddingsOptions): Promise<EmbeddingResult> {
  const [job, { store, preset, warmStart, ...asked }] = splitJob(options);
  const { reporter = silentReporter } = job;
  const model = findModel(asked.model);
  const presets = preset === undefined ? {} : presetSettings(preset, model);
  const stored = await loadTrainingGraph(store);
  const size = sizeOfGraph(stored);
  const fingerprint = fingerprintGraph(stored);
  const earlier = warmStart === undefined ? undefined : await WarmStart.open(warmStart, model, stored);

  const given = { ...asked, model: model.name };
  const defaults = { ...overlaySettings(defaultSettings(model, size), presets), ...earlier?.settings };
  const run = await Run.plan<EmbeddingSettings>({ ...job, kind: 'embeddings', fingerprint, defaults, given });
  const { settings } = run;
  checkEmbeddingSettings(settings);
  claimMemory(trainingMemory(settings, size), 'Lower --dim, --batch-size or --negatives', reporter);

  const graph = run.resuming ? await run.loadGraph() : withValidationSplit(stored, settings.seed, earlier?.learned);
  if (stored.triples.valid.length === 0) {
    reporter.message(
      `The store has no validation split, so ${graph.triples.valid.length / 3} training triples are held out as one.`,
    );
  }
  const embeddings = new Embeddings(model, { ...size, dim: settings.dim, reciprocal: settings.reciprocal });
  if (!run.resuming) {
    embeddings.initialize(settings);
    await earlier?.copyInto(embeddings, reporter);
  }
  return withDevice(job, async (device) => {
    const method = embeddingMethod(embeddings, graph, settings, device);
    return { ...(await train(method, run, device, { ...job, graph })), fingerprint, settings };
  });
}
