// Complex numbers and quaternions, stored as [batch, width] with all the real parts first, then each imaginary part.
import * as tf from '@tensorflow/tfjs';
import { withGradient } from 'keplm/engine';

/** A multiplication table. Entry `[k][i] = ±(j + 1)` adds ±aᵢbⱼ to component k of the product ab. */
export type Algebra = readonly (readonly number[])[];

export const COMPLEX: Algebra = [
  [1, -2],
  [2, 1],
];

export const QUATERNION: Algebra = [
  [1, -2, -3, -4],
  [2, 1, 4, -3],
  [3, -4, 1, 2],
  [4, 3, -2, 1],
];

/** Negates the imaginary parts. */
export function conjugate({ length }: Algebra, x: tf.Tensor): tf.Tensor {
  const width = x.shape[1]!;
  return tf.mul(x, tf.tensor1d(Float32Array.from({ length: width }, (_, at) => (at < width / length ? 1 : -1))));
}

/** Which operand of a product is conjugated first, if either. */
type Conjugated = 'left' | 'right' | undefined;

function product(algebra: Algebra, a: tf.Tensor, b: tf.Tensor, conjugated: Conjugated): tf.Tensor {
  const [left, right] = [a, b].map((x) => tf.split(x, algebra.length, 1));
  const components = algebra.map((row) => {
    const terms = row.map((entry, i) => {
      const j = Math.abs(entry) - 1;
      const flipped = conjugated !== undefined && (conjugated === 'left' ? i : j) > 0;
      return { value: tf.mul(left[i], right[j]), positive: entry > 0 !== flipped };
    });
    const [first, ...rest] = terms.sort((x, y) => +y.positive - +x.positive);
    return rest.reduce((sum, { value, positive }) => (positive ? tf.add(sum, value) : tf.sub(sum, value)), first.value);
  });
  return tf.concat(components, 1);
}

/** ab, number by number. Each gradient is one more such product, which takes fewer passes than a derived one. */
export function multiply(algebra: Algebra, a: tf.Tensor, b: tf.Tensor): tf.Tensor {
  return withGradient(
    [a, b],
    () => ({ value: product(algebra, a, b, undefined), saved: [a, b] }),
    (gradient, [a, b]) => [product(algebra, gradient, b, 'right'), product(algebra, a, gradient, 'left')],
  );
}

/** [batch, 1, width / parts]: the squared modulus of each number. */
export function squaredModuli(x: tf.Tensor, parts: number): tf.Tensor {
  return tf.sum(tf.square(tf.reshape(x, [x.shape[0], parts, -1])), 1, true);
}
