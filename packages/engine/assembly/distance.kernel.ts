// Distances between every query and every candidate, and their gradients. Several threads share one memory.
// queries: [rows, width]; candidates: [columns, width]; `width` is in bytes. The caller pads `rows` with zeros to a
// multiple of 4, and each (half) vector to a multiple of 4 values.
// Threads divide the forward pass by query and the backward pass by coordinate. No two add to one value, so the
// result does not depend on their number.
import { total } from './vector';

export { addInto } from './vector';

/** Candidates handled at a time, so that they stay in cache while the queries pass. */
const BLOCK: usize = 128;

function share(count: usize, part: usize, parts: usize): usize {
  return (count * part) / parts;
}

function sumRow(values: usize, width: usize): f32 {
  let lanes = f32x4.splat(0);
  for (let at: usize = 0; at < width; at += 16) lanes = f32x4.add(lanes, v128.load(values + at));
  return total(lanes);
}

/** Uses |a - b| = 2 max(a, b) - a - b, which takes two operations for a pair where the plain form takes three. */
export function l1(
  part: usize,
  parts: usize,
  scratch: usize,
  rows: usize,
  columns: usize,
  width: usize,
  queries: usize,
  candidates: usize,
  out: usize,
): void {
  const line = columns * 4;
  for (let first: usize = 0; first < columns; first += BLOCK) {
    const last = min(columns, first + BLOCK) - 1;
    for (let j = first; j <= last; j++) store<f32>(scratch + (j - first) * 4, sumRow(candidates + j * width, width));
    for (let i = 4 * share(rows / 4, part, parts); i < 4 * share(rows / 4, part + 1, parts); i += 4) {
      const q0 = queries + i * width,
        q1 = q0 + width,
        q2 = q1 + width,
        q3 = q2 + width;
      const querySums = f32x4(sumRow(q0, width), sumRow(q1, width), sumRow(q2, width), sumRow(q3, width));
      for (let j = first; j <= last; j += 2) {
        const k = min(j + 1, last);
        const cj = candidates + j * width,
          ck = candidates + k * width;
        let j0 = f32x4.splat(0),
          j1 = j0,
          j2 = j0,
          j3 = j0,
          k0 = j0,
          k1 = j0,
          k2 = j0,
          k3 = j0;
        for (let at: usize = 0; at < width; at += 16) {
          const a = v128.load(cj + at),
            b = v128.load(ck + at);
          let q = v128.load(q0 + at);
          j0 = f32x4.add(j0, f32x4.pmax(q, a));
          k0 = f32x4.add(k0, f32x4.pmax(q, b));
          q = v128.load(q1 + at);
          j1 = f32x4.add(j1, f32x4.pmax(q, a));
          k1 = f32x4.add(k1, f32x4.pmax(q, b));
          q = v128.load(q2 + at);
          j2 = f32x4.add(j2, f32x4.pmax(q, a));
          k2 = f32x4.add(k2, f32x4.pmax(q, b));
          q = v128.load(q3 + at);
          j3 = f32x4.add(j3, f32x4.pmax(q, a));
          k3 = f32x4.add(k3, f32x4.pmax(q, b));
        }
        const sumsJ = f32x4.add(querySums, v128.load32_splat(scratch + (j - first) * 4));
        const sumsK = f32x4.add(querySums, v128.load32_splat(scratch + (k - first) * 4));
        const maxJ = totals(j0, j1, j2, j3),
          maxK = totals(k0, k1, k2, k3);
        storeColumn(out + i * line + j * 4, line, f32x4.sub(f32x4.add(maxJ, maxJ), sumsJ));
        storeColumn(out + i * line + k * 4, line, f32x4.sub(f32x4.add(maxK, maxK), sumsK));
      }
    }
  }
}

/** The lane totals of four vectors, as one vector. */
function totals(a: v128, b: v128, c: v128, d: v128): v128 {
  const ab = f32x4.add(f32x4.shuffle(a, b, 0, 2, 4, 6), f32x4.shuffle(a, b, 1, 3, 5, 7));
  const cd = f32x4.add(f32x4.shuffle(c, d, 0, 2, 4, 6), f32x4.shuffle(c, d, 1, 3, 5, 7));
  return f32x4.add(f32x4.shuffle(ab, cd, 0, 2, 4, 6), f32x4.shuffle(ab, cd, 1, 3, 5, 7));
}

function storeColumn(address: usize, line: usize, values: v128): void {
  v128.store32_lane(address, values, 0);
  v128.store32_lane(address + line, values, 1);
  v128.store32_lane(address + 2 * line, values, 2);
  v128.store32_lane(address + 3 * line, values, 3);
}

function squaredModulus(real: v128, imaginary: v128): v128 {
  return f32x4.add(f32x4.mul(real, real), f32x4.mul(imaginary, imaginary));
}

function gapModulus(query: usize, half: usize, real: v128, imaginary: v128): v128 {
  return f32x4.sqrt(squaredModulus(f32x4.sub(v128.load(query), real), f32x4.sub(v128.load(query + half), imaginary)));
}

/** A vector holds its real parts, then its imaginary parts. */
export function modulus(
  part: usize,
  parts: usize,
  scratch: usize,
  rows: usize,
  columns: usize,
  width: usize,
  queries: usize,
  candidates: usize,
  out: usize,
): void {
  const half = width / 2,
    line = columns * 4;
  for (let first: usize = 0; first < columns; first += BLOCK) {
    for (let i = 4 * share(rows / 4, part, parts); i < 4 * share(rows / 4, part + 1, parts); i += 4) {
      const q0 = queries + i * width,
        q1 = q0 + width,
        q2 = q1 + width,
        q3 = q2 + width;
      for (let j = first; j < min(columns, first + BLOCK); j++) {
        const c = candidates + j * width;
        let s0 = f32x4.splat(0),
          s1 = s0,
          s2 = s0,
          s3 = s0;
        for (let at: usize = 0; at < half; at += 16) {
          const real = v128.load(c + at),
            imaginary = v128.load(c + half + at);
          s0 = f32x4.add(s0, gapModulus(q0 + at, half, real, imaginary));
          s1 = f32x4.add(s1, gapModulus(q1 + at, half, real, imaginary));
          s2 = f32x4.add(s2, gapModulus(q2 + at, half, real, imaginary));
          s3 = f32x4.add(s3, gapModulus(q3 + at, half, real, imaginary));
        }
        storeColumn(out + i * line + j * 4, line, totals(s0, s1, s2, s3));
      }
    }
  }
}

/**
 * Copies four coordinates of `count` candidates to `packed`, `step` bytes apart, each followed by a zeroed gradient.
 * Walking down a column of the table itself would use one cache set and a quarter of each line.
 */
function pack(packed: usize, step: usize, candidates: usize, width: usize, count: usize): void {
  for (let j: usize = 0; j < count; j++) {
    v128.store(packed + j * step, v128.load(candidates + j * width));
    v128.store(packed + j * step, f32x4.splat(0), 16);
  }
}

function unpack(packed: usize, step: usize, gradient: usize, width: usize, count: usize): void {
  for (let j: usize = 0; j < count; j++) v128.store(gradient + j * width, f32x4.neg(v128.load(packed + j * step, 16)));
}

function accumulate(address: usize, value: v128): void {
  v128.store(address, f32x4.add(v128.load(address), value));
}

/** `weight` with the sign of `query - candidate`. */
function signed(weight: usize, query: v128, candidate: v128, signBit: v128): v128 {
  return v128.xor(v128.load32_splat(weight), v128.and(f32x4.lt(query, candidate), signBit));
}

/** `upstream`: [rows, columns]. `queryGradient` starts at zero. */
export function l1Gradient(
  part: usize,
  parts: usize,
  scratch: usize,
  rows: usize,
  columns: usize,
  width: usize,
  queries: usize,
  candidates: usize,
  upstream: usize,
  queryGradient: usize,
  candidateGradient: usize,
): void {
  const from = 16 * share(width / 16, part, parts),
    to = 16 * share(width / 16, part + 1, parts);
  const line = columns * 4;
  // Derived from an argument so that it stays in a register, where a constant would be rebuilt at each use.
  const signBit = i32x4.shl(i32x4.splat((<i32>parts) | 1), 31);
  for (let first: usize = 0; first < columns; first += BLOCK) {
    const count = min(BLOCK, columns - first);
    for (let at = from; at < to; at += 16)
      pack(scratch + (at - from) * 2 * BLOCK, 32, candidates + first * width + at, width, count);
    for (let i: usize = 0; i < rows; i += 4) {
      const g0 = upstream + i * line + first * 4,
        g1 = g0 + line,
        g2 = g1 + line,
        g3 = g2 + line;
      for (let at = from; at < to; at += 16) {
        const q = queries + i * width + at;
        const q0 = v128.load(q),
          q1 = v128.load(q + width),
          q2 = v128.load(q + 2 * width),
          q3 = v128.load(q + 3 * width);
        let d0 = f32x4.splat(0),
          d1 = d0,
          d2 = d0,
          d3 = d0;
        let packed = scratch + (at - from) * 2 * BLOCK;
        for (let j: usize = 0; j < count * 4; j += 4, packed += 32) {
          const c = v128.load(packed);
          const s0 = signed(g0 + j, q0, c, signBit),
            s1 = signed(g1 + j, q1, c, signBit);
          d0 = f32x4.add(d0, s0);
          d1 = f32x4.add(d1, s1);
          const pair = f32x4.add(s0, s1);
          const s2 = signed(g2 + j, q2, c, signBit),
            s3 = signed(g3 + j, q3, c, signBit);
          d2 = f32x4.add(d2, s2);
          d3 = f32x4.add(d3, s3);
          accumulate(packed + 16, f32x4.add(pair, f32x4.add(s2, s3)));
        }
        const d = queryGradient + i * width + at;
        accumulate(d, d0);
        accumulate(d + width, d1);
        accumulate(d + 2 * width, d2);
        accumulate(d + 3 * width, d3);
      }
    }
    for (let at = from; at < to; at += 16)
      unpack(scratch + (at - from) * 2 * BLOCK, 32, candidateGradient + first * width + at, width, count);
  }
}

export function modulusGradient(
  part: usize,
  parts: usize,
  scratch: usize,
  rows: usize,
  columns: usize,
  width: usize,
  queries: usize,
  candidates: usize,
  upstream: usize,
  queryGradient: usize,
  candidateGradient: usize,
  guard: f32,
): void {
  const half = width / 2,
    line = columns * 4;
  const from = 16 * share(half / 16, part, parts),
    to = 16 * share(half / 16, part + 1, parts);
  const guards = f32x4.splat(guard);
  for (let first: usize = 0; first < columns; first += BLOCK) {
    const count = min(BLOCK, columns - first);
    for (let at = from; at < to; at += 16) {
      pack(scratch + (at - from) * 4 * BLOCK, 64, candidates + first * width + at, width, count);
      pack(scratch + (at - from) * 4 * BLOCK + 32, 64, candidates + first * width + half + at, width, count);
    }
    for (let i: usize = 0; i < rows; i++) {
      const weights = upstream + i * line + first * 4;
      for (let at = from; at < to; at += 16) {
        const real = v128.load(queries + i * width + at),
          imaginary = v128.load(queries + i * width + half + at);
        let realSum = f32x4.splat(0),
          imaginarySum = realSum;
        let packed = scratch + (at - from) * 4 * BLOCK;
        for (let j: usize = 0; j < count * 4; j += 4, packed += 64) {
          let x = f32x4.sub(real, v128.load(packed)),
            y = f32x4.sub(imaginary, v128.load(packed, 32));
          const weight = f32x4.div(v128.load32_splat(weights + j), f32x4.sqrt(f32x4.add(squaredModulus(x, y), guards)));
          x = f32x4.mul(x, weight);
          y = f32x4.mul(y, weight);
          realSum = f32x4.add(realSum, x);
          imaginarySum = f32x4.add(imaginarySum, y);
          accumulate(packed + 16, x);
          accumulate(packed + 48, y);
        }
        accumulate(queryGradient + i * width + at, realSum);
        accumulate(queryGradient + i * width + half + at, imaginarySum);
      }
    }
    for (let at = from; at < to; at += 16) {
      unpack(scratch + (at - from) * 4 * BLOCK, 64, candidateGradient + first * width + at, width, count);
      unpack(scratch + (at - from) * 4 * BLOCK + 32, 64, candidateGradient + first * width + half + at, width, count);
    }
  }
}

/** Bytes of scratch that each thread needs. */
export function scratchBytes(width: usize): usize {
  return 2 * BLOCK * width;
}
