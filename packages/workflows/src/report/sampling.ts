import { Random } from 'keplm/core';

/** The indexes of the `size` highest counts, highest first. Of equal ones, the earliest wins. */
export function highest(counts: Int32Array, size: number): number[] {
  const best: number[] = [];
  for (let index = 0; index < counts.length; index++) {
    if (best.length === size && counts[index] <= counts[best[size - 1]]) continue;
    best.splice(best.findLastIndex((other) => counts[other] >= counts[index]) + 1, 0, index);
    best.length = Math.min(size, best.length);
  }
  return best;
}

/** Up to `size` of the indexes below `count` that pass, the same ones every time. */
export function sampleOf(count: number, size: number, passes: (index: number) => boolean): number[] {
  const random = new Random(0);
  const chosen: number[] = [];
  for (let index = 0, seen = 0; index < count; index++) {
    if (!passes(index)) continue;
    const place = ++seen <= size ? seen - 1 : random.below(seen);
    if (place < size) chosen[place] = index;
  }
  return chosen;
}
