import { KgError, silentReporter, type JobControl, type Random } from 'keplm/core';
import { loadEncoder } from 'keplm/encoder';
import type { TaskSettings } from 'keplm/tasks';
import type { Run } from 'keplm/trainer';
import { KBertBackbone, type KBertSettings, type SubjectFacts, type TreeAblations } from 'keplm/zoo';
import { lastingAddress, loadFacts, rememberedStore } from './graph';

export interface KBertOptions extends TreeAblations {
  /** A store, or a file of triples such as `HowNet.spo`. */
  store: string;
  /** The most facts for one mention. Default 2. */
  maxFacts?: number;
  /** Leave out everyday words, even where the graph has facts of them. */
  namesOnly?: boolean;
  /** The control: deal the facts out among the subjects at random, by the run's seed. */
  shuffleGraph?: boolean;
}

export interface KBertRequest extends KBertOptions {
  kind: 'k-bert';
}

/** The facts that training would draw on. */
export async function trainingFacts(
  { store, maxFacts = 2, namesOnly }: KBertOptions,
  control: JobControl,
  shuffleSeed?: number,
): Promise<SubjectFacts> {
  if (!Number.isInteger(maxFacts) || maxFacts < 1)
    throw new KgError('KG_USAGE', `--max-facts cannot be ${maxFacts}`, 'Give a whole number above 0');
  const facts = await loadFacts(store, { maxFacts, namesOnly, shuffleSeed }, control);
  if (facts.size > 0) return facts;
  throw new KgError('KG_BAD_INPUT', 'The graph has no training fact to inject', 'Give another --store');
}

async function create(
  source: string,
  request: KBertRequest,
  random: Random,
  control: JobControl,
): Promise<KBertBackbone> {
  const { kind, store, shuffleGraph, hardPositions, allVisible } = request;
  const facts = await trainingFacts(request, control, shuffleGraph ? random.uint32() : undefined);
  const encoder = await loadEncoder(source, control);
  if (encoder.bert.layers.length < 2 && !allVisible)
    control.reporter?.message('With one layer, a fact reaches only its own mention, and cannot sway a whole text.');
  const graph = { store: lastingAddress(store), graph: facts.fingerprint() };
  return new KBertBackbone(encoder, facts, { kind, ...graph, ...facts.query, hardPositions, allVisible });
}

/** The graph is read as it is now, so that a change to it needs no training. */
async function load(
  run: Run<TaskSettings>,
  { store, ...control }: JobControl & { store?: string },
): Promise<KBertBackbone> {
  const { reporter = silentReporter } = control;
  const settings = run.settings.backbone as KBertSettings;
  const facts = await loadFacts(store ?? rememberedStore(settings.store), settings, control);
  if (facts.fingerprint() !== settings.graph) reporter.message('The graph is not as it was in training.');
  return new KBertBackbone(await loadEncoder(run.path('encoder'), control), facts, settings);
}

export const kBertBackbone = { readsGraph: true, create, load };
