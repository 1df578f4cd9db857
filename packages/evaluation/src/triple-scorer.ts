import type { IndexedTriples, JobControl, LinkScorer } from 'keplm/core';

/** One score for each triple. */
export type ScoreTriples = (triples: IndexedTriples, control?: JobControl) => Promise<Float32Array>;

/** A model that pays for each triple, as a cross-encoder does. Ranking asks it only for the scores that count. */
export interface TripleScorer extends LinkScorer {
  scoreTriples: ScoreTriples;
}

export const isTripleScorer = (scorer: LinkScorer): scorer is TripleScorer => 'scoreTriples' in scorer;

/** The triple that a candidate makes of a directed query. */
export const completed = (anchor: number, directed: number, candidate: number, relationCount: number): number[] =>
  directed < relationCount ? [anchor, directed, candidate] : [candidate, directed - relationCount, anchor];

export function tripleScorer(relationCount: number, scoreTriples: ScoreTriples): TripleScorer {
  return {
    scoreTriples,
    score({ anchors, relations }, candidates) {
      const triples = new Int32Array(3 * anchors.length * candidates.length);
      anchors.forEach((anchor, row) =>
        candidates.forEach((candidate, column) =>
          triples.set(
            completed(anchor, relations[row], candidate, relationCount),
            3 * (row * candidates.length + column),
          ),
        ),
      );
      return scoreTriples(triples);
    },
  };
}
