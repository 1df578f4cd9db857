import type { LinkQueries, LinkScorer } from 'keplm/core';
import { includesSorted } from './queries';
import { forEachBlock, notFinite, type ScoringOptions } from './tiles';

export interface Candidate {
  index: number;
  score: number;
}

/** Keeps the `size` highest scores offered. Of equal scores, the earliest wins. */
export class Leaders {
  private entries: Candidate[] = [];
  /** An offer at or below this cannot get in. */
  floor = -Infinity;

  constructor(private readonly size: number) {}

  offer(index: number, score: number): void {
    if (this.entries.push({ index, score }) < 2 * this.size) return;
    this.entries = this.best();
    this.floor = this.entries[this.size - 1].score;
  }

  best(): Candidate[] {
    return this.entries.sort((a, b) => b.score - a.score).slice(0, this.size);
  }
}

/** The `size` best entities for each query, leaving out those in its `excluded` list (ascending). */
export async function topCandidates(
  scorer: LinkScorer,
  entityCount: number,
  queries: LinkQueries,
  excluded: Int32Array[],
  size: number,
  options: ScoringOptions = {},
): Promise<Candidate[][]> {
  const leaders = excluded.map(() => new Leaders(size));
  await forEachBlock(scorer, entityCount, queries, options, ({ forEachRow }) =>
    forEachRow((query, scores, from) => {
      const best = leaders[query];
      for (let at = 0; at < scores.length; at++) {
        if (!Number.isFinite(scores[at])) throw notFinite();
        if (scores[at] > best.floor && !includesSorted(excluded[query], from + at)) best.offer(from + at, scores[at]);
      }
    }),
  );
  return leaders.map((best) => best.best());
}
