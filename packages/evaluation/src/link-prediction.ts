import {
  countNeighbors,
  KgError,
  neighborBand,
  neighborBandLabel,
  range,
  type IndexedGraph,
  type IndexedTriples,
  type LinkScorer,
} from 'keplm/core';
import { rankIntervals, rankMetrics, type RankIntervals, type RankMetrics } from './metrics';
import { directedQueries, knownAnswers, sampleTriples, selectTriples } from './queries';
import { rankAnswers, type Standing } from './ranker';
import type { ScoringOptions } from './tiles';

export interface LinkEvaluationOptions extends ScoringOptions {
  /** Rank only this many triples, chosen by `seed`. Candidates are never sampled. */
  sample?: number;
  seed?: number;
  /** Leave out triples with an entity that no training triple has. */
  dropUnseen?: boolean;
}

export interface LinkEvaluation extends RankMetrics {
  candidates: number;
  intervals: RankIntervals;
  bySide: Record<'head' | 'tail', RankMetrics>;
  byRelation: (RankMetrics & { id: string; name: string })[];
  /** By the training neighbours of the entity to be found. */
  byNeighbors: (RankMetrics & { neighbors: string })[];
  protocol: {
    candidates: 'all entities';
    filter: string[];
    ties: 'mean rank';
    /** The mean distance between a query's best and worst rank under ties. */
    tieGap: number;
    unseenEntities: 'kept' | 'dropped';
    unseenTriples: number;
    /** Before any sampling. */
    triples: number;
    sampled: boolean;
  };
}

/** Ranks the validation triples, or a fixed sample of them: the function that training calls again and again. */
export function linkValidator(
  graph: IndexedGraph,
  maxTriples = Infinity,
): (scorer: LinkScorer, options?: ScoringOptions) => Promise<RankMetrics> {
  const queries = directedQueries(sampleTriples(graph.triples.valid, maxTriples, 0), graph.relations.ids.length);
  const known = knownAnswers(graph, queries);
  return async (scorer, options) =>
    rankMetrics(await rankAnswers(scorer, graph.entities.ids.length, queries, known, options));
}

function metricsByGroup(standings: Standing[], groupOf: (query: number) => number): [number, RankMetrics][] {
  const groups: Standing[][] = [];
  standings.forEach((standing, query) => (groups[groupOf(query)] ??= []).push(standing));
  return groups.flatMap((members, group) => [[group, rankMetrics(members)] as [number, RankMetrics]]);
}

function withSeenEntities(graph: IndexedGraph, triples: IndexedTriples): IndexedTriples {
  const { train } = graph.triples;
  const seen = new Uint8Array(graph.entities.ids.length);
  for (let at = 0; at < train.length; at += 3) seen[train[at]] = seen[train[at + 2]] = 1;
  return selectTriples(
    triples,
    range(triples.length / 3).filter((row) => seen[triples[3 * row]] && seen[triples[3 * row + 2]]),
  );
}

/** Filtered ranking of `heldOut`, in both directions, against every entity. */
export async function evaluateLinks(
  scorer: LinkScorer,
  graph: IndexedGraph,
  heldOut: IndexedTriples,
  options: LinkEvaluationOptions = {},
): Promise<LinkEvaluation> {
  const { entities, relations } = graph;
  const seen = withSeenEntities(graph, heldOut);
  const eligible = options.dropUnseen ? seen : heldOut;
  if (eligible.length === 0)
    throw new KgError('KG_NOT_FOUND', 'Every triple has an entity that training never saw', 'Leave out --drop-unseen');
  const triples = sampleTriples(eligible, options.sample ?? Infinity, options.seed ?? 0);
  const queries = directedQueries(triples, relations.ids.length);
  const splits = Object.values(graph.triples);
  const known = knownAnswers(graph, queries, [...new Set([...splits, heldOut])]);
  const standings = await rankAnswers(scorer, entities.ids.length, queries, known, options);

  const neighbors = countNeighbors(graph.triples.train, entities.ids.length);
  const [[, tail], [, head]] = metricsByGroup(standings, (query) => query % 2);
  const byRelation = metricsByGroup(standings, (query) => queries.relations[query] % relations.ids.length);
  const byNeighbors = metricsByGroup(standings, (query) => neighborBand(neighbors[queries.answers[query]]));
  return {
    ...rankMetrics(standings),
    candidates: entities.ids.length,
    intervals: rankIntervals(standings),
    bySide: { head, tail },
    byRelation: byRelation.map(([at, metrics]) => ({
      id: relations.ids.get(at),
      name: relations.names.get(at) || relations.ids.get(at),
      ...metrics,
    })),
    byNeighbors: byNeighbors.map(([band, metrics]) => ({ neighbors: neighborBandLabel(band), ...metrics })),
    protocol: {
      candidates: 'all entities',
      filter: [...Object.keys(graph.triples), ...(splits.includes(heldOut) ? [] : ['the ranked triples'])],
      ties: 'mean rank',
      tieGap: standings.reduce((sum, { tied }) => sum + tied, 0) / standings.length,
      unseenEntities: options.dropUnseen ? 'dropped' : 'kept',
      unseenTriples: (heldOut.length - seen.length) / 3,
      triples: eligible.length / 3,
      sampled: triples !== eligible,
    },
  };
}
