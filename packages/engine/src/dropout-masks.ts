import { Random } from 'keplm/core';

const OFFSETS = 2 ** 20;
const pools = new Map<number, Float32Array>();

/**
 * A dropout mask (0, or 1 / (1 - rate)) as a window at a random offset into one fixed random sequence.
 * Its values are independent, as in a freshly drawn mask, but it costs one draw and no memory of its own.
 */
export function dropoutMask(length: number, rate: number, random: Random): Float32Array {
  let pool = pools.get(rate);
  if (!pool || pool.length < length + OFFSETS) {
    // A longer pool starts with the shorter one, so a resumed run sees the same masks whatever ran before it.
    const source = new Random(0);
    pool = new Float32Array(length + OFFSETS);
    for (let i = 0; i < pool.length; i++) pool[i] = source.next() < rate ? 0 : 1 / (1 - rate);
    pools.set(rate, pool);
  }
  const offset = random.below(OFFSETS);
  return pool.subarray(offset, offset + length);
}
