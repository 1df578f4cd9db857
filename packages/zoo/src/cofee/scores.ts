// Each stage's objective on held-out sentences, beside what a guess would score.
import { spanMetrics, type TaggedSpan } from 'keplm/evaluation';
import { argMax } from 'keplm/tasks';
import type { Metrics } from 'keplm/trainer';
import { answersAbove, type PooledAnswer, type ReadSentence } from './reader';
import type { Answer } from './sentences';

const tagged = (answers: readonly Answer[]): TaggedSpan[] =>
  answers.map(({ start, end, query }) => ({ start, end, type: String(query) }));

const f1Of = (sentences: readonly ReadSentence[], found: (sentence: ReadSentence) => Answer[]): number =>
  spanMetrics(
    sentences.map(({ answers }) => tagged(answers)),
    sentences.map((sentence) => tagged(found(sentence))),
  ).f1;

const decoded = ({ boundaries }: ReadSentence): Answer[] => answersAbove(boundaries);

/** The share of right guesses, and that of always guessing the commonest label. */
function accuracies(pairs: readonly [label: number, guess: number][]): [accuracy: number, chance: number] {
  const counts: number[] = [];
  for (const [label] of pairs) counts[label] = (counts[label] ?? 0) + 1;
  const right = pairs.filter(([label, guess]) => label === guess).length;
  return [right / pairs.length, counts.reduce((a, b) => Math.max(a, b)) / pairs.length];
}

/** Chance takes every word for an entity. */
export const anchorScores = (sentences: readonly ReadSentence[]): Metrics => ({
  anchorF1: f1Of(sentences, decoded),
  anchorChance: f1Of(sentences, ({ words }) => words.map((_, start) => ({ start, end: start + 1, query: 0 }))),
});

/** For the accuracy, a typed mention is given the type whose query makes it likeliest. */
export function typeScores(sentences: readonly ReadSentence[]): Metrics {
  const pairs = sentences.flatMap(({ answers, boundaries }) =>
    answers.map((answer): [number, number] => [answer.query, argMax(boundaries.map((each) => each.scoreOf(answer)))]),
  );
  if (pairs.length === 0) return {};
  const [typeAccuracy, typeChance] = accuracies(pairs);
  return { typeF1: f1Of(sentences, decoded), typeAccuracy, typeChance };
}

export function clusterScores(answers: readonly PooledAnswer[]): Metrics {
  if (answers.length === 0) return {};
  const [clusterAccuracy, clusterChance] = accuracies(
    answers.map(({ cluster, clusterLogits }) => [cluster!, argMax(clusterLogits)]),
  );
  return { clusterAccuracy, clusterChance };
}
