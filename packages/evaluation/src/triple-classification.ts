import {
  KgError,
  silentReporter,
  type HeldOutSplit,
  type IndexedGraph,
  type IndexedTriples,
  type JobControl,
  type LinkScorer,
} from 'keplm/core';
import { corruptTriples } from './corruption';
import { directedQueries } from './queries';
import { notFinite, padded } from './tiles';
import { isTripleScorer } from './triple-scorer';

export interface Classification {
  accuracy: number;
  f1: number;
  positives: number;
  negatives: number;
}

export interface LabelledTriples {
  facts: IndexedTriples;
  negatives: IndexedTriples;
}

export interface ClassificationOptions extends JobControl {
  /** For a model that was trained to classify: the one threshold, in place of those chosen on validation data. */
  threshold?: number;
}

interface Judged {
  relation: number;
  score: number;
  isTrue: boolean;
}

const BLOCK = 64;

/** One score for each triple: the mean of its two directions, which differ under reciprocal relations. */
export async function scoreTriples(
  scorer: LinkScorer,
  triples: IndexedTriples,
  relationCount: number,
  control?: JobControl,
): Promise<Float64Array> {
  const scores = isTripleScorer(scorer)
    ? Float64Array.from(await scorer.scoreTriples(triples, control))
    : await meanOfDirections(scorer, triples, relationCount, control);
  if (!scores.every(Number.isFinite)) throw notFinite();
  return scores;
}

async function meanOfDirections(
  scorer: LinkScorer,
  triples: IndexedTriples,
  relationCount: number,
  { reporter = silentReporter, signal }: JobControl = {},
): Promise<Float64Array> {
  const { anchors, relations, answers } = directedQueries(triples, relationCount);
  const means = new Float64Array(triples.length / 3);
  const progress = reporter.task('Scoring triples', anchors.length);
  for (let first = 0; first < anchors.length; first += BLOCK) {
    if (signal?.aborted) throw new KgError('KG_INTERRUPTED', 'Scoring was interrupted', 'Run it again');
    progress.update(first);
    const queries = { anchors: padded(anchors, first, BLOCK), relations: padded(relations, first, BLOCK) };
    const scores = await scorer.score(queries, padded(answers, first, BLOCK));
    for (let row = 0; row < Math.min(BLOCK, anchors.length - first); row++)
      means[(first + row) >>> 1] += scores[row * BLOCK + row] / 2;
  }
  progress.finish();
  return means;
}

/** The score above which calling triples true is right most often. It lies midway between two neighbouring scores. */
function bestThreshold(examples: Judged[]): number {
  const sorted = examples.toSorted((a, b) => a.score - b.score);
  let best = { threshold: -Infinity, gain: 0 };
  let gain = 0;
  sorted.forEach(({ score, isTrue }, at) => {
    gain += isTrue ? -1 : 1;
    const next = sorted[at + 1]?.score ?? Infinity;
    if (next > score && gain > best.gain) best = { threshold: (score + next) / 2, gain };
  });
  return best.threshold;
}

/** A split's facts and its labelled negatives, or else one seeded corruption of each fact. */
export function labelledSplit(graph: IndexedGraph, split: HeldOutSplit): LabelledTriples {
  const [facts, negatives] = [graph.triples[split], graph.negatives[split]];
  return { facts, negatives: negatives.length > 0 ? negatives : corruptTriples(graph, facts) };
}

/** Tells facts from negatives, by a threshold for each relation that is chosen on the validation split. */
export async function classifyTriples(
  scorer: LinkScorer,
  graph: IndexedGraph,
  heldOut: HeldOutSplit | LabelledTriples,
  { threshold, ...control }: ClassificationOptions = {},
): Promise<Classification> {
  const judge = async (triples: IndexedTriples, isTrue: boolean): Promise<Judged[]> =>
    Array.from(await scoreTriples(scorer, triples, graph.relations.ids.length, control), (score, row) => ({
      relation: triples[3 * row + 1],
      score,
      isTrue,
    }));
  const judgeAll = async ({ facts, negatives }: LabelledTriples): Promise<Judged[]> =>
    (await judge(facts, true)).concat(await judge(negatives, false));

  const validation = threshold === undefined ? await judgeAll(labelledSplit(graph, 'valid')) : [];
  const byRelation: Judged[][] = [];
  for (const example of validation) (byRelation[example.relation] ??= []).push(example);
  const thresholds = byRelation.map(bestThreshold);
  const fallback = threshold ?? bestThreshold(validation);

  const labelled = typeof heldOut === 'string' ? labelledSplit(graph, heldOut) : heldOut;
  const examples = await judgeAll(labelled);
  const accepted = examples.filter(({ relation, score }) => score > (thresholds[relation] ?? fallback));
  const positives = labelled.facts.length / 3;
  const truePositives = accepted.filter(({ isTrue }) => isTrue).length;
  const errors = positives - truePositives + (accepted.length - truePositives);
  return {
    accuracy: 1 - errors / examples.length,
    f1: (2 * truePositives) / (2 * truePositives + errors),
    positives,
    negatives: examples.length - positives,
  };
}
