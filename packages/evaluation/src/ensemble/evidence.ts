// All that fitting needs of the members: their standardised scores for each answer and for the rivals that matter.
import { Random, type IndexedGraph, type LinkScorer } from 'keplm/core';
import type { Contest } from '../contest';
import { includesSorted } from '../queries';
import type { ScoringOptions } from '../tiles';
import { bandsOf, referenceOf, standardisers, VETO } from './scorer';

/** Of one query. Its answer is the first candidate. */
export interface Evidence {
  anchorBand: number;
  relation: number;
  bands: Uint8Array;
  /** How many of the graph's entities each candidate stands for. */
  masses: Float32Array;
  /** [members][candidates] */
  scores: Float32Array[];
}

/** Rivals from the top of each member's list, and random ones that stand for all the rest. */
const LEADERS = 24;
const OTHERS = 16;
const LISTS_AT_ONCE = 32;

type List = Pick<Evidence, 'masses'> & { entities: Int32Array };

/** `leaders` is [members][queries]. */
function listsOf({ queries, candidates, known }: Contest, leaders: Int32Array[][], random: Random): List[] {
  return known.map((answers, query) => {
    const rivals = new Set(leaders.flatMap((byQuery) => [...byQuery[query]]));
    const others = Array.from({ length: OTHERS }, () => candidates[random.below(candidates.length)]).filter(
      (entity) => !rivals.has(entity) && !includesSorted(answers, entity),
    );
    const masses = new Float32Array(1 + rivals.size + others.length).fill(1);
    masses.fill((candidates.length - answers.length - rivals.size) / others.length, 1 + rivals.size);
    return { entities: Int32Array.of(queries.answers[query], ...rivals, ...others), masses };
  });
}

/** Each query's scores for its own list. Every query meets several lists at once, each given `room` places. */
async function scoreLists(
  scorer: LinkScorer,
  { queries }: Contest,
  lists: List[],
  room: number,
): Promise<Float32Array[]> {
  const rows: Float32Array[] = [];
  for (let first = 0; first < lists.length; first += LISTS_AT_ONCE) {
    const some = lists.slice(first, first + LISTS_AT_ONCE);
    const joined = new Int32Array(LISTS_AT_ONCE * room).fill(queries.answers[0]);
    some.forEach(({ entities }, at) => joined.set(entities, at * room));
    const scores = await scorer.score(queries, joined);
    rows.push(
      ...some.map(({ entities }, at) =>
        scores.subarray((first + at) * joined.length + at * room).slice(0, entities.length),
      ),
    );
  }
  return rows;
}

export async function gatherEvidence(
  members: LinkScorer[],
  graph: IndexedGraph,
  contest: Contest,
  options: ScoringOptions,
): Promise<Evidence[]> {
  const [bands, reference, random] = [bandsOf(graph), referenceOf(graph), new Random(0)];
  const evidence: Evidence[] = [];
  await contest.forEachPart('Weighing', options, async (part, quiet) => {
    const leaders: Int32Array[][] = [];
    for (const member of members) leaders.push(await part.leadingRivals(member, LEADERS, quiet));
    const lists = listsOf(part, leaders, random);
    const byMember: Float32Array[][] = [];
    for (const member of members) {
      const standards = await standardisers(member, part.queries, reference);
      const rows = await scoreLists(member, part, lists, 1 + members.length * LEADERS + OTHERS);
      rows.forEach((scores, query) => scores.forEach((score, at) => (lists[query].masses[at] *= +(score >= VETO))));
      byMember.push(
        standards.map(({ mean, scale }, query) =>
          rows[query].map((score) => (score < VETO ? 0 : (score - mean) * scale)),
        ),
      );
    }
    lists.forEach(({ entities, masses }, query) => {
      // No weights could save an answer that is ruled out.
      if (masses[0] === 0) return;
      evidence.push({
        anchorBand: bands[part.queries.anchors[query]],
        relation: part.queries.relations[query],
        bands: Uint8Array.from(entities, (entity) => bands[entity]),
        masses,
        scores: byMember.map((rows) => rows[query]),
      });
    });
  });
  return evidence;
}
