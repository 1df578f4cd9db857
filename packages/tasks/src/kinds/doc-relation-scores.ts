// DocRED's scores (Yao et al., 2019), and the threshold that makes the most of them.
import type { Document, DocumentRelation } from 'keplm/core';
import { f1Of, type F1 } from 'keplm/evaluation';

export interface FoundFacts {
  document: Document;
  found: readonly DocumentRelation[];
}

const keyOf = ({ head, relation, tail }: DocumentRelation): string => `${head} ${tail} ${relation}`;

export const distinctFacts = ({ relations }: Document): DocumentRelation[] => [
  ...new Map(relations.map((fact) => [keyOf(fact), fact])).values(),
];

/** The fact in the words of each mention of its head with each of its tail, as it may recur in another document. */
export function spellingsOf({ text, mentions }: Document, { head, relation, tail }: DocumentRelation): string[] {
  const [heads, tails] = [head, tail].map((entity) => [
    ...new Set(mentions.filter((own) => own.entity === entity).map(({ start, end }) => text.slice(start, end))),
  ]);
  return heads.flatMap((first) => tails.map((second) => `${first}\t${relation}\t${second}`));
}

/** Over all the facts. In `ignF1`, a correct one that has a spelling in `seen` does not count towards precision. */
export function factMetrics(
  documents: readonly FoundFacts[],
  seen: ReadonlySet<string>,
): Record<keyof F1 | 'ignF1', number> {
  let [correct, familiar, predicted, gold] = [0, 0, 0, 0];
  for (const { document, found } of documents) {
    const wanted = new Set(document.relations.map(keyOf));
    const right = found.filter((fact) => wanted.has(keyOf(fact)));
    correct += right.length;
    familiar += right.filter((fact) => spellingsOf(document, fact).some((spelling) => seen.has(spelling))).length;
    predicted += found.length;
    gold += wanted.size;
  }
  const { f1, precision, recall } = f1Of(correct, predicted, gold);
  const fresh = f1Of(correct - familiar, predicted - familiar, gold).precision;
  return { f1, ignF1: fresh && (2 * fresh * recall) / (fresh + recall), precision, recall };
}

/** How many of the values, which fall, are above `score`. */
function countAbove(values: Float32Array, score: number): number {
  let [low, high] = [0, values.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (values[middle] > score) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * The one threshold, for all relations, that gives the best F1 to the scores above it. `cells` say which scores are of
 * facts, and `gold` counts those that have no score too. Only a cut just under a fact can be the best, so the millions
 * of other scores are counted, not sorted.
 */
export function bestThreshold(
  documents: readonly { scores: Float32Array; cells: readonly number[] }[],
  gold: number,
): number {
  const facts = Float32Array.from(documents.flatMap(({ scores, cells }) => cells.map((cell) => scores[cell])));
  if (facts.length === 0) return 0;
  facts.sort().reverse();
  // For each fact: the scores that reach it but not the one before, and the highest of them.
  const [counts, highest] = [new Float64Array(facts.length + 1), new Float32Array(facts.length + 1).fill(-Infinity)];
  for (const { scores } of documents) {
    for (const score of scores) {
      const place = countAbove(facts, score);
      counts[place]++;
      highest[place] = Math.max(highest[place], score);
    }
  }
  let [best, threshold, predicted] = [0, 0, 0];
  facts.forEach((score, at) => {
    predicted += counts[at];
    const { f1 } = f1Of(at + 1, predicted, gold);
    if (score === facts[at + 1] || f1 <= best) return;
    // Halfway to the next score, so that rounding on another device changes no decision.
    [best, threshold] = [f1, (score + Math.max(highest[at + 1], score - 1)) / 2];
  });
  return threshold;
}
