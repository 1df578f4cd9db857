import { range, type IndexedGraph, type LinkQueries, type LinkScorer } from 'keplm/core';
import { includesSorted, knownAnswers } from './queries';
import { notFinite, type ScoringOptions } from './tiles';
import { Leaders, topCandidates, type Candidate } from './top-candidates';

export interface PredictionOptions extends ScoringOptions {
  top: number;
  /** Lists answers that the graph already has, in any split. By default only new ones are listed. */
  includeKnown?: boolean;
}

export interface Prediction extends Candidate {
  known: boolean;
}

const marked = (candidates: Candidate[], known: Int32Array): Prediction[] =>
  candidates.map((candidate) => ({ ...candidate, known: includesSorted(known, candidate.index) }));

/** The best heads or tails for each query. */
export async function predictEntities(
  scorer: LinkScorer,
  graph: IndexedGraph,
  queries: LinkQueries,
  options: PredictionOptions,
): Promise<Prediction[][]> {
  const known = knownAnswers(graph, queries);
  const excluded = options.includeKnown ? known.map(() => new Int32Array()) : known;
  const best = await topCandidates(scorer, graph.entities.ids.length, queries, excluded, options.top, options);
  return best.map((candidates, query) => marked(candidates, known[query]));
}

/** The best relations from each head to its tail. A relation's score is the mean of its two directions. */
export async function predictRelations(
  scorer: LinkScorer,
  graph: IndexedGraph,
  pairs: [number, number][],
  { top, includeKnown }: PredictionOptions,
): Promise<Prediction[][]> {
  if (pairs.length === 0) return [];
  const count = graph.relations.ids.length;
  const keyOf = (head: number, tail: number): number => head * graph.entities.ids.length + tail;
  const linking = new Map(pairs.map(([head, tail]) => [keyOf(head, tail), [] as number[]]));
  for (const triples of Object.values(graph.triples)) {
    for (let at = 0; at < triples.length; at += 3)
      linking.get(keyOf(triples[at], triples[at + 2]))?.push(triples[at + 1]);
  }

  const relations = range(2 * count);
  const predictions: Prediction[][] = [];
  for (const [head, tail] of pairs) {
    const anchors = relations.map((relation) => (relation < count ? head : tail));
    const scores = await scorer.score({ anchors, relations }, Int32Array.of(tail, head)); // [2 × relations, 2]
    const known = Int32Array.from(linking.get(keyOf(head, tail))!).sort();
    const leaders = new Leaders(top);
    for (let relation = 0; relation < count; relation++) {
      const score = (scores[2 * relation] + scores[2 * (count + relation) + 1]) / 2;
      if (!Number.isFinite(score)) throw notFinite();
      if (includeKnown || !includesSorted(known, relation)) leaders.offer(relation, score);
    }
    predictions.push(marked(leaders.best(), known));
  }
  return predictions;
}
