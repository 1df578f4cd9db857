import type { MatchSettings } from './settings';

export interface Path {
  /** The units stepped on between the head and the tail, in the order of the walk. */
  words: number[];
  /** The matching degree. */
  score: number;
}

interface Walk extends Path {
  sum: number;
  finished: boolean;
}

/** Negative if `a` is better. Ties go to the shorter path, and then to the lower units. */
function compare(a: Walk, b: Walk): number {
  if (a.score !== b.score) return b.score - a.score;
  const longer = a.words.length + +a.finished - (b.words.length + +b.finished);
  const at = a.words.findIndex((word, at) => word !== b.words[at]);
  return longer || (at >= 0 && at < b.words.length ? a.words[at] - b.words[at] : +b.finished - +a.finished);
}

/** The best walks from `head` to `tail`, which may lie on either side of it, over one or more of the words between. */
export function searchPaths(
  head: number,
  tail: number,
  isWord: (unit: number) => boolean,
  weight: (from: number, to: number) => number,
  { beam: width, perStep }: Pick<MatchSettings, 'beam' | 'perStep'>,
): Path[] {
  const direction = Math.sign(tail - head);
  let beam: Walk[] = [{ words: [], score: 0, sum: 0, finished: false }]; // Start.
  while (beam.some(({ finished }) => !finished)) {
    const best = beam.filter(({ finished }) => finished);
    for (const { words, sum: soFar } of beam.filter(({ finished }) => !finished)) {
      const from = words.at(-1) ?? head;
      const step = (to: number): void => {
        const sum = soFar + weight(from, to);
        const score = perStep ? sum / (words.length + 1) : sum;
        if (best.length === width && score < best[width - 1].score) return;
        const walk = { words: to === tail ? words : [...words, to], score, sum, finished: to === tail };
        best.splice(best.findLastIndex((other) => compare(other, walk) < 0) + 1, 0, walk);
        if (best.length > width) best.pop();
      };
      for (let to = from + direction; to !== tail; to += direction) if (isWord(to)) step(to); // Yield.
      if (words.length > 0) step(tail); // Stop.
    }
    beam = best;
  }
  return beam.map(({ words, score }) => ({ words, score }));
}
