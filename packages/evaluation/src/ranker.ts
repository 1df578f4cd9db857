import { alone, ranks, type LinkScorer } from 'keplm/core';
import { includesSorted, lowerBound, type AnsweredQueries } from './queries';
import { forEachBlock, notFinite, padded, type QueryBlock, type ScoringOptions } from './tiles';

/** Where one query's answer stands among the candidates left by the filter. */
export interface Standing {
  /** Candidates that score higher. */
  above: number;
  /** Other candidates that score the same. */
  tied: number;
  /** Candidates left, the answer included. */
  candidates: number;
}

/** Ties count half, so that a constant scorer ranks mid-field. */
export const rankOf = ({ above, tied }: Standing): number => 1 + above + tied / 2;

/** The hot loop of evaluation. It has no branch, since a weak model's scores would defeat prediction. */
function tally(scores: Float32Array, target: number, standing: Standing): void {
  let above = 0;
  let below = 0;
  let finite = 0;
  for (let at = 0; at < scores.length; at++) {
    const score = scores[at];
    above += +(score > target);
    below += +(score < target);
    finite += +(Math.abs(score) < Infinity);
  }
  if (finite < scores.length) throw notFinite();
  standing.above += above;
  standing.tied += scores.length - above - below;
}

/** Where a score stands among those of its rivals. */
export function standingAmong(rivals: Float32Array, target: number): Standing {
  if (!Number.isFinite(target)) throw notFinite();
  const standing = { above: 0, tied: 0, candidates: rivals.length + 1 };
  tally(rivals, target, standing);
  return standing;
}

/**
 * The one filtered ranker: every entity is a candidate, less the `known` answers (ascending) other than the target.
 * Ranks divide the tiles among them, and add up their counts.
 */
export async function rankAnswers(
  scorer: LinkScorer,
  entityCount: number,
  queries: AnsweredQueries,
  known: Int32Array[],
  options: ScoringOptions = {},
): Promise<Standing[]> {
  const { answers } = queries;
  const standings = known.map((others, query) => ({
    above: 0,
    tied: 0,
    candidates: entityCount - others.length + +includesSorted(others, answers[query]),
  }));
  const rankBlock = async ({ first, count, width, score, forEachRow }: QueryBlock): Promise<void> => {
    // The target's score must come from the same arithmetic as its rivals', or rounding would hide ties. Where it is
    // not in the one tile, a tile of the same shape is made of the answers.
    const ownScores = width < entityCount ? await score(padded(answers, first, width)) : undefined;
    const targets = ownScores && Float32Array.from({ length: count }, (_, row) => ownScores[row * width + row]);
    await forEachRow((query, scores, from) => {
      const answer = answers[query];
      const target = targets ? targets[query - first] : scores[answer];
      if (!Number.isFinite(target)) throw notFinite();
      const standing = standings[query];
      tally(scores, target, standing);
      const discount = (entity: number): void => {
        standing.above -= +(scores[entity - from] > target);
        standing.tied -= +(scores[entity - from] === target);
      };
      const others = known[query];
      for (let at = lowerBound(others, from); others[at] < from + scores.length; at++)
        if (others[at] !== answer) discount(others[at]);
      if (answer >= from && answer < from + scores.length) discount(answer);
    });
  };
  const group = ranks();
  await alone(() => forEachBlock(scorer, entityCount, queries, options, rankBlock, group));
  const counts = group.gather([
    Int32Array.from(standings, ({ above }) => above),
    Int32Array.from(standings, ({ tied }) => tied),
  ]);
  return standings.map(({ candidates }, query) => ({
    above: counts.reduce((sum, [above]) => sum + above[query], 0),
    tied: counts.reduce((sum, [, tied]) => sum + tied[query], 0),
    candidates,
  }));
}
