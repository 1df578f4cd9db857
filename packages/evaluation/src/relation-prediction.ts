import { range, type IndexedGraph, type IndexedTriples, type JobControl, type LinkScorer } from 'keplm/core';
import { rankMetrics, type RankMetrics } from './metrics';
import { includesSorted } from './queries';
import { standingAmong, type Standing } from './ranker';
import { isTripleScorer } from './triple-scorer';

export type EntityPair = [head: number, tail: number];

/** Scores every relation from each head to its tail: [pairs, relations]. */
export type RelationScorer = (pairs: EntityPair[], control?: JobControl) => Promise<Float32Array>;

const PAIRS_AT_ONCE = 1024;

/** A relation's score is that of its triple: the mean of the two directions, where they can differ. */
export function relationScorer(scorer: LinkScorer, count: number): RelationScorer {
  const relations = range(2 * count);
  return async (pairs, control) => {
    if (isTripleScorer(scorer)) {
      const triplesOf = ([head, tail]: EntityPair): number[] =>
        Array.from(range(count), (relation) => [head, relation, tail]).flat();
      return scorer.scoreTriples(Int32Array.from(pairs.flatMap(triplesOf)), control);
    }
    const means = new Float32Array(pairs.length * count);
    for (const [row, [head, tail]] of pairs.entries()) {
      const anchors = relations.map((relation) => (relation < count ? head : tail));
      const scores = await scorer.score({ anchors, relations }, Int32Array.of(tail, head)); // [2 × relations, 2]
      for (let relation = 0; relation < count; relation++)
        means[row * count + relation] = (scores[2 * relation] + scores[2 * (count + relation) + 1]) / 2;
    }
    return means;
  };
}

/** Visits each pair with its row of scores, and with the relations that `sources` have from its head to its tail. */
export async function forEachPair(
  scorer: RelationScorer,
  { entities, relations }: IndexedGraph,
  pairs: EntityPair[],
  sources: IndexedTriples[],
  control: JobControl,
  visit: (pair: number, scores: Float32Array, known: Int32Array) => void,
): Promise<void> {
  const count = relations.ids.length;
  const keyOf = (head: number, tail: number): number => head * entities.ids.length + tail;
  const linking = new Map(pairs.map((pair) => [keyOf(...pair), [] as number[]]));
  for (const triples of sources) {
    for (let at = 0; at < triples.length; at += 3)
      linking.get(keyOf(triples[at], triples[at + 2]))?.push(triples[at + 1]);
  }
  for (let first = 0; first < pairs.length; first += PAIRS_AT_ONCE) {
    const part = pairs.slice(first, first + PAIRS_AT_ONCE);
    const scores = await scorer(part, control);
    part.forEach((pair, row) => {
      const known = Int32Array.from(linking.get(keyOf(...pair))!).sort();
      visit(first + row, scores.subarray(row * count, (row + 1) * count), known);
    });
  }
}

/** Ranks each triple's relation among all, less the others that hold between the same ordered pair in any split. */
export async function evaluateRelations(
  scorer: RelationScorer,
  graph: IndexedGraph,
  triples: IndexedTriples,
  control: JobControl = {},
): Promise<RankMetrics> {
  const pairs = Array.from(range(triples.length / 3), (row): EntityPair => [triples[3 * row], triples[3 * row + 2]]);
  const standings: Standing[] = [];
  await forEachPair(scorer, graph, pairs, [...Object.values(graph.triples), triples], control, (row, scores, known) => {
    const rivals = scores.filter((_, relation) => !includesSorted(known, relation));
    standings[row] = standingAmong(rivals, scores[triples[3 * row + 1]]);
  });
  return rankMetrics(standings);
}
