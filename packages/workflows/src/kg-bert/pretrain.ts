import { createHash } from 'node:crypto';
import { fingerprintGraph, KgError, silentReporter, type IndexedGraph } from 'keplm/core';
import {
  checkKgBertSettings,
  defaultKgBertSettings,
  kgBertTexts,
  kgBertMemory,
  kgBertMethod,
  type KgBertSettings,
  type TextSources,
} from 'keplm/description-encoders';
import { loadEncoder, type Encoder } from 'keplm/encoder';
import { withDevice } from 'keplm/engine';
import { withValidationSplit } from 'keplm/evaluation';
import { claimMemory, Run, train, type TrainingResult } from 'keplm/trainer';
import type { StoreOptions } from '../open-store';
import { loadTrainingGraph } from '../train-embeddings';
import { splitJob, type TrainingJob } from '../training-job';

export interface KgBertOptions extends TrainingJob, StoreOptions, Partial<KgBertSettings> {
  /** A hub name, a Hugging Face folder or a run. */
  encoder: string;
}

interface RunSettings extends KgBertSettings {
  /** What training started from, as it was named. */
  encoder: string;
  /** Of the texts and the tokenizer, which the graph's own fingerprint leaves out. */
  textFingerprint: string;
}

export interface KgBertResult extends TrainingResult {
  fingerprint: string;
  settings: RunSettings;
  /** The Hugging Face folder. */
  encoder: string;
  texts: TextSources;
}

function fingerprintTexts({ entities, relations }: IndexedGraph, { tokenizer }: Encoder): string {
  const columns = [entities.names, entities.descriptions ?? [], relations.names].flat();
  const parts = [tokenizer.files['tokenizer.json'], ...columns.flatMap(({ offsets, bytes }) => [offsets, bytes])];
  return parts
    .reduce((hash, part) => hash.update(part), createHash('sha256'))
    .digest('hex')
    .slice(0, 16);
}

export async function pretrainKgBert(options: KgBertOptions): Promise<KgBertResult> {
  const [job, { store, encoder: source, ...given }] = splitJob(options);
  const { reporter = silentReporter } = job;
  if (store === undefined) throw new KgError('KG_USAGE', 'KG-BERT learns from a graph', 'Give --store');
  const stored = await loadTrainingGraph(store, true);
  const encoder = await loadEncoder(source, job);

  const [fingerprint, textFingerprint] = [fingerprintGraph(stored), fingerprintTexts(stored, encoder)];
  const defaults = { ...defaultKgBertSettings(encoder, given), encoder: source, textFingerprint };
  const run = await Run.plan<RunSettings>({ ...job, kind: 'kg-bert', fingerprint, defaults, given });
  const { settings } = run;
  if (settings.textFingerprint !== textFingerprint) {
    const problem = `The run at ${run.folder} was started with other texts or another encoder`;
    throw new KgError('KG_MISMATCH', problem, 'Resume it as it was started, or give another --out');
  }
  checkKgBertSettings(settings);
  claimMemory(kgBertMemory(encoder, stored, settings), 'Lower --batch-size, or use a smaller encoder', reporter);

  const graph = withValidationSplit(stored, settings.seed);
  const heldOut = (graph.triples.valid.length - stored.triples.valid.length) / 3;
  if (heldOut > 0)
    reporter.message(`The store has no validation split, so ${heldOut} training triples are held out as one.`);
  const texts = kgBertTexts(graph, settings).entities.sources();
  reporter.message(
    `Entities read by description: ${texts.description}; by name only: ${texts.name}; by id only: ${texts.id}.`,
  );
  const result = await withDevice(job, (device) =>
    train(kgBertMethod(encoder, graph, run, device), run, device, { ...job, graph }),
  );
  return { ...result, encoder: run.path('encoder'), texts, fingerprint, settings };
}
