import { range, type IndexedGraph, type LinkQueries, type LinkScorer } from 'keplm/core';
import type { Reranking } from './contest';
import { includesSorted, knownAnswers } from './queries';
import { forEachPair, type EntityPair, type RelationScorer } from './relation-prediction';
import { notFinite, type ScoringOptions } from './tiles';
import { Leaders, topCandidates, type Candidate } from './top-candidates';
import { completed, isTripleScorer, type TripleScorer } from './triple-scorer';

export interface PredictionOptions extends ScoringOptions {
  top: number;
  /** Lists answers that the graph already has, in any split. By default only new ones are listed. */
  includeKnown?: boolean;
  /** The scorer, which must be a `TripleScorer`, orders only the `top` candidates of this other one. */
  rerank?: Pick<Reranking, 'scorer'>;
}

export interface Prediction extends Candidate {
  known: boolean;
}

const marked = (candidates: Candidate[], known: Int32Array): Prediction[] =>
  candidates.map((candidate) => ({ ...candidate, known: includesSorted(known, candidate.index) }));

/** The `top` of one query's candidates. */
async function bestOf(
  scorer: TripleScorer,
  triples: number[][],
  candidates: number[],
  { top, reporter, signal }: PredictionOptions,
): Promise<Candidate[]> {
  const scores = await scorer.scoreTriples(Int32Array.from(triples.flat()), { reporter, signal });
  if (!scores.every(Number.isFinite)) throw notFinite();
  const leaders = new Leaders(top);
  candidates.forEach((candidate, at) => leaders.offer(candidate, scores[at]));
  return leaders.best();
}

/** The best heads or tails for each query. An anchor may lie beyond the graph's entities, if the scorer knows it. */
export async function predictEntities(
  scorer: LinkScorer,
  graph: IndexedGraph,
  queries: LinkQueries,
  options: PredictionOptions,
): Promise<Prediction[][]> {
  const entityCount = graph.entities.ids.length;
  const known = knownAnswers(graph, queries);
  const excluded = options.includeKnown ? known.map(() => new Int32Array()) : known;
  const bestBy = (ranker: LinkScorer): Promise<Candidate[][]> =>
    topCandidates(ranker, entityCount, queries, excluded, options.top, options);
  if (!isTripleScorer(scorer)) return (await bestBy(scorer)).map((best, query) => marked(best, known[query]));

  const shortlists = options.rerank && (await bestBy(options.rerank.scorer));
  const predictions: Prediction[][] = [];
  for (const [query, anchor] of queries.anchors.entries()) {
    const candidates =
      shortlists?.[query].map(({ index }) => index) ??
      Array.from(range(entityCount)).filter((entity) => !includesSorted(excluded[query], entity));
    const triples = candidates.map((entity) =>
      completed(anchor, queries.relations[query], entity, graph.relations.ids.length),
    );
    predictions.push(marked(await bestOf(scorer, triples, candidates, options), known[query]));
  }
  return predictions;
}

/** The best relations from each head to its tail. */
export async function predictRelations(
  scorer: RelationScorer,
  graph: IndexedGraph,
  pairs: EntityPair[],
  options: PredictionOptions,
): Promise<Prediction[][]> {
  const predictions: Prediction[][] = [];
  if (pairs.length === 0) return predictions;
  await forEachPair(scorer, graph, pairs, Object.values(graph.triples), options, (_, scores, known) => {
    const leaders = new Leaders(options.top);
    scores.forEach((score, relation) => {
      if (!Number.isFinite(score)) throw notFinite();
      if (options.includeKnown || !includesSorted(known, relation)) leaders.offer(relation, score);
    });
    predictions.push(marked(leaders.best(), known));
  });
  return predictions;
}
