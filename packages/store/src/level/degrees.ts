import { setImmediate as breathe } from 'node:timers/promises';
import type { Direction } from 'keplm/core';
import type { Adjacency } from '../adjacency';

const KEYS_PER_BREATH = 1 << 15;

function countOthers({ starts, pairs }: Adjacency, counts: Int32Array, first: number, end: number): void {
  for (let key = first, at = 2 * starts[first] + 1; key < end; key++) {
    let count = 0;
    for (let last = -1, stop = 2 * starts[key + 1]; at < stop; at += 2) {
      const other = pairs[at];
      if (other !== last && other !== key) count++;
      last = other;
    }
    counts[key] = count;
  }
}

/** The distinct others that `key` has in both lists. */
function countMutual(outgoing: Adjacency, incoming: Adjacency, key: number): number {
  const { pairs: tails } = outgoing;
  const { pairs: heads } = incoming;
  const tailEnd = 2 * outgoing.starts[key + 1];
  const headEnd = 2 * incoming.starts[key + 1];
  let mutual = 0;
  let tail = 2 * outgoing.starts[key] + 1;
  for (let head = 2 * incoming.starts[key] + 1, last = -1; tail < tailEnd && head < headEnd;) {
    const gap = (tails[tail] - heads[head]) | 0;
    if (gap === 0 && tails[tail] !== last && (last = tails[tail]) !== key) mutual++;
    // Steps past the smaller without a branch, which would be mispredicted half the time.
    tail += ((gap - 1) >> 31) & 2;
    head += (~gap >> 31) & 2;
  }
  return mutual;
}

/** The `countNeighbors` of core for each direction, read off lists that are already sorted. */
export async function countDistinct(outgoing: Adjacency, incoming: Adjacency): Promise<Record<Direction, Int32Array>> {
  const keyCount = outgoing.starts.length - 1;
  const counts = { out: new Int32Array(keyCount), in: new Int32Array(keyCount), both: new Int32Array(keyCount) };
  const countRange = (first: number, end: number): void => {
    countOthers(outgoing, counts.out, first, end);
    countOthers(incoming, counts.in, first, end);
    for (let key = first; key < end; key++) {
      counts.both[key] = counts.out[key] + counts.in[key] - countMutual(outgoing, incoming, key);
    }
  };
  for (let first = 0; first < keyCount; first += KEYS_PER_BREATH) {
    countRange(first, Math.min(keyCount, first + KEYS_PER_BREATH));
    await breathe();
  }
  return counts;
}
