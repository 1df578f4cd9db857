import { neighborBand, neighborBandLabel, type IndexedGraph, type JobControl, type LinkScorer } from 'keplm/core';
import { Contest, rankIntervals, rankMetrics, sampleTriples, type Standing } from 'keplm/evaluation';
import type { Estimates, RankFigure, Ranking } from 'keplm/report';
import { namedAt } from '../resolve-names';

const RELATIONS_SHOWN = 12;
/** A bootstrap over fewer gives an interval that is far too narrow. */
const LEAST_QUERIES = 10;

/** `units` are the standings in the pairs that a bootstrap draws together. */
function estimates(standings: Standing[], units = standings): Estimates {
  const metrics = rankMetrics(standings);
  const intervals = standings.length >= LEAST_QUERIES ? rankIntervals(units) : undefined;
  const of = (figure: RankFigure): Estimates[RankFigure] => {
    const [low, high] = intervals?.[figure] ?? [];
    return { value: metrics[figure], low, high };
  };
  return { queries: metrics.queries, mrr: of('mrr'), hits1: of('hits1'), hits3: of('hits3'), hits10: of('hits10') };
}

function grouped(standings: Standing[], groupOf: (query: number) => number): { group: number; members: Standing[] }[] {
  const groups: Standing[][] = [];
  standings.forEach((standing, query) => (groups[groupOf(query)] ??= []).push(standing));
  return groups.flatMap((members, group) => [{ group, members }]);
}

/** What `kg eval` measures with `--sample`, and an interval for each slice. `neighbors` is by entity. */
export async function rankHeldOut(
  scorer: LinkScorer,
  graph: IndexedGraph,
  neighbors: Int32Array,
  { sample, ...control }: JobControl & { sample: number },
): Promise<Ranking> {
  const split = graph.triples.test.length > 0 ? 'test' : 'valid';
  const heldOut = graph.triples[split];
  const triples = sampleTriples(heldOut, sample, 0);
  const contest = Contest.of(graph, heldOut, triples);
  const standings = await contest.rank(scorer, control);
  const { relations, answers } = contest.queries;
  const byRelation = grouped(standings, (query) => relations[query] % graph.relations.ids.length);
  return {
    split,
    triples: triples.length / 3,
    splitTriples: heldOut.length / 3,
    candidates: contest.candidates.length,
    overall: estimates(standings),
    relations: byRelation.length,
    byRelation: byRelation
      .sort((a, b) => b.members.length - a.members.length)
      .slice(0, RELATIONS_SHOWN)
      .map(({ group, members }) => ({ ...namedAt(graph.relations, group), ...estimates(members) })),
    byNeighbors: grouped(standings, (query) => neighborBand(neighbors[answers[query]])).map(({ group, members }) => ({
      band: group,
      neighbors: neighborBandLabel(group),
      // A triple's two queries may fall in different bands, so each is drawn alone: paired with itself.
      ...estimates(
        members,
        members.flatMap((standing) => [standing, standing]),
      ),
    })),
  };
}
