// A dropout mask (0, or 1 / (1 - rate)) is a window at a random offset into one fixed random sequence.
// Its values are independent, as in a freshly drawn mask, but it costs one draw and no memory of its own.
import { Random } from 'keplm/core';
import { Mirrored } from './mirrored';

const OFFSETS = 2 ** 20;
const pools = new Map<number, Mirrored>();

/** The sequence, long enough for a window of `length` at any offset. */
export function maskPool(length: number, rate: number): Mirrored {
  const existing = pools.get(rate);
  if (existing && existing.shape[0] >= length + OFFSETS) return existing;
  // A longer pool starts with the shorter one, so a resumed run sees the same masks whatever ran before it.
  const source = new Random(0);
  // Rounded up, so that a slightly larger batch needs no new pool.
  const values = new Float32Array((Math.ceil(length / OFFSETS) + 1) * OFFSETS);
  for (let i = 0; i < values.length; i++) values[i] = source.next() < rate ? 0 : 1 / (1 - rate);
  const pool = new Mirrored('dropout masks', values, [values.length]);
  pools.set(rate, pool);
  return pool;
}

export const maskOffset = (random: Random): number => random.below(OFFSETS);

export function dropoutMask(length: number, rate: number, random: Random): Float32Array {
  const [pool, offset] = [maskPool(length, rate), maskOffset(random)];
  return pool.forReading().subarray(offset, offset + length);
}
