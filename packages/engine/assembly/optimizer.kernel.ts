// Parameter updates. Each loop takes four values at a time; a last, shorter group is loaded and stored under a mask.
import { liveLanes, put, total } from './vector';

export { addInto } from './vector';

export function sumSquares(values: usize, bytes: usize): f64 {
  let sum: f64 = 0;
  // Short float32 runs added up in float64 keep the sum accurate over millions of values.
  for (let start: usize = 0; start < bytes; start += 4096) {
    const end = min(bytes, start + 4096);
    let lanes = f32x4.splat(0);
    for (let at = start; at < end; at += 16) {
      let value = v128.load(values + at);
      if (end - at < 16) value = v128.and(value, liveLanes(end - at));
      lanes = f32x4.add(lanes, f32x4.mul(value, value));
    }
    sum += total(lanes);
  }
  return sum;
}

export function adagrad(
  values: usize,
  gradient: usize,
  squares: usize,
  bytes: usize,
  scale: f32,
  rate: f32,
  epsilon: f32,
): void {
  const scales = f32x4.splat(scale);
  const rates = f32x4.splat(rate);
  const epsilons = f32x4.splat(epsilon);
  for (let at: usize = 0; at < bytes; at += 16) {
    const g = f32x4.mul(v128.load(gradient + at), scales);
    const sum = f32x4.add(v128.load(squares + at), f32x4.mul(g, g));
    const change = f32x4.div(f32x4.mul(rates, g), f32x4.add(f32x4.sqrt(sum), epsilons));
    put(squares + at, sum, bytes - at);
    put(values + at, f32x4.sub(v128.load(values + at), change), bytes - at);
  }
}

/** One row, with one accumulator: the running sum of the row's mean squared gradient. */
export function rowAdagrad(
  values: usize,
  gradient: usize,
  square: usize,
  bytes: usize,
  scale: f32,
  rate: f32,
  epsilon: f32,
): void {
  const sum = load<f32>(square) + (<f32>sumSquares(gradient, bytes) * scale * scale) / <f32>(bytes >> 2);
  store<f32>(square, sum);
  const step = f32x4.splat((rate * scale) / (sqrt(sum) + epsilon));
  for (let at: usize = 0; at < bytes; at += 16) {
    put(values + at, f32x4.sub(v128.load(values + at), f32x4.mul(step, v128.load(gradient + at))), bytes - at);
  }
}

/** The caller folds both bias corrections into `rate` and `epsilon`. `keep` is what weight decay leaves of a value. */
export function adam(
  values: usize,
  gradient: usize,
  first: usize,
  second: usize,
  bytes: usize,
  scale: f32,
  rate: f32,
  epsilon: f32,
  gain1: f32,
  gain2: f32,
  keep: f32,
): void {
  const scales = f32x4.splat(scale);
  const rates = f32x4.splat(rate);
  const epsilons = f32x4.splat(epsilon);
  const gains1 = f32x4.splat(gain1);
  const gains2 = f32x4.splat(gain2);
  const keeps = f32x4.splat(keep);
  for (let at: usize = 0; at < bytes; at += 16) {
    const g = f32x4.mul(v128.load(gradient + at), scales);
    let mean = v128.load(first + at);
    let square = v128.load(second + at);
    mean = f32x4.add(mean, f32x4.mul(gains1, f32x4.sub(g, mean)));
    square = f32x4.add(square, f32x4.mul(gains2, f32x4.sub(f32x4.mul(g, g), square)));
    const change = f32x4.div(f32x4.mul(rates, mean), f32x4.add(f32x4.sqrt(square), epsilons));
    put(first + at, mean, bytes - at);
    put(second + at, square, bytes - at);
    put(values + at, f32x4.sub(f32x4.mul(keeps, v128.load(values + at)), change), bytes - at);
  }
}
