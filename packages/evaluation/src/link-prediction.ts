import {
  countNeighbors,
  KgError,
  neighborBand,
  neighborBandLabel,
  type IndexedGraph,
  type IndexedTriples,
  type LinkScorer,
} from 'keplm/core';
import { Contest, withSeenEntities, type CandidateSet, type RankingOptions, type Reranking } from './contest';
import { rankIntervals, rankMetrics, type RankIntervals, type RankMetrics } from './metrics';
import { sampleTriples } from './queries';
import type { Standing } from './ranker';

export interface LinkEvaluationOptions extends RankingOptions {
  /** Rank only this many triples, chosen by `seed`. Candidates are never sampled. */
  sample?: number;
  seed?: number;
  /** Leave out triples with an entity that no training triple has. */
  dropUnseen?: boolean;
  /** By default, the entities of the ranked triples if they are an inductive split, and otherwise all. */
  candidates?: CandidateSet;
  /** The scorer, which must be a `TripleScorer`, orders only the best candidates of this other one. */
  rerank?: Reranking;
  /** Further scorers to rank the same queries, such as an ensemble's members. */
  beside?: LinkScorer[];
}

export interface LinkEvaluation extends RankMetrics {
  candidates: number;
  intervals: RankIntervals;
  bySide: Record<'head' | 'tail', RankMetrics>;
  byRelation: (RankMetrics & { id: string; name: string })[];
  /** By the training neighbours of the entity to be found. */
  byNeighbors: (RankMetrics & { neighbors: string })[];
  /** Present under `rerank`: the figures of the first scorer alone. */
  beforeReranking?: RankMetrics;
  /** The figures of the scorers given as `beside`. */
  beside?: (RankMetrics & Pick<LinkEvaluation, 'byNeighbors'>)[];
  protocol: {
    /** Inductive: every ranked triple has an entity that no training triple has. */
    setting: 'transductive' | 'inductive';
    candidates: 'all entities' | 'entities of the ranked split';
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
): (scorer: LinkScorer, options?: RankingOptions) => Promise<RankMetrics> {
  const { valid } = graph.triples;
  const contest = Contest.of(graph, valid, sampleTriples(valid, maxTriples, 0));
  return async (scorer, options) => rankMetrics(await contest.rank(scorer, options));
}

function metricsByGroup(standings: Standing[], groupOf: (query: number) => number): [number, RankMetrics][] {
  const groups: Standing[][] = [];
  standings.forEach((standing, query) => (groups[groupOf(query)] ??= []).push(standing));
  return groups.flatMap((members, group) => [[group, rankMetrics(members)] as [number, RankMetrics]]);
}

/** Filtered ranking of `heldOut`, in both directions, against every candidate. */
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
  const contest = Contest.of(graph, heldOut, triples, options.candidates);
  const { queries } = contest;
  const { rerank, beside = [] } = options;
  const [first, ...others] = await contest.rankEach(
    [rerank?.scorer ?? scorer, ...beside],
    rerank ? { ...options, journal: undefined } : options,
  );
  const standings = rerank ? await contest.rerank(scorer, rerank, first, options) : first;

  const neighbors = countNeighbors(graph.triples.train, entities.ids.length);
  const [[, tail], [, head]] = metricsByGroup(standings, (query) => query % 2);
  const byRelation = metricsByGroup(standings, (query) => queries.relations[query] % relations.ids.length);
  const byNeighbors = (ranked: Standing[]): LinkEvaluation['byNeighbors'] =>
    metricsByGroup(ranked, (query) => neighborBand(neighbors[queries.answers[query]])).map(([band, metrics]) => ({
      neighbors: neighborBandLabel(band),
      ...metrics,
    }));
  return {
    ...rankMetrics(standings),
    candidates: contest.candidates.length,
    intervals: rankIntervals(standings),
    bySide: { head, tail },
    byRelation: byRelation.map(([at, metrics]) => ({
      id: relations.ids.get(at),
      name: relations.names.get(at) || relations.ids.get(at),
      ...metrics,
    })),
    byNeighbors: byNeighbors(standings),
    ...(rerank && { beforeReranking: rankMetrics(first) }),
    ...(others.length > 0 && {
      beside: others.map((ranked) => ({ ...rankMetrics(ranked), byNeighbors: byNeighbors(ranked) })),
    }),
    protocol: {
      setting: seen.length === 0 ? 'inductive' : 'transductive',
      candidates: contest.candidateSet === 'all' ? 'all entities' : 'entities of the ranked split',
      filter: [
        ...Object.keys(graph.triples),
        ...(Object.values(graph.triples).includes(heldOut) ? [] : ['the ranked triples']),
      ],
      ties: 'mean rank',
      tieGap: standings.reduce((sum, { tied }) => sum + tied, 0) / standings.length,
      unseenEntities: options.dropUnseen ? 'dropped' : 'kept',
      unseenTriples: (heldOut.length - seen.length) / 3,
      triples: eligible.length / 3,
      sampled: triples !== eligible,
    },
  };
}
