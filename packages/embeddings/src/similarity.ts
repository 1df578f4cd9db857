import * as tf from '@tensorflow/tfjs';
import { linear, pairwiseDistance, vectorLength, withGradient, type Distance } from 'keplm/engine';

/** Higher is more alike. */
export interface Similarity {
  name: 'dot' | 'l2' | Distance;
  /** The definition, row by row: two [batch, width] give [batch]. */
  paired(queries: tf.Tensor, candidates: tf.Tensor): tf.Tensor;
  /** The fast form for every pair: [queries, width] and [candidates, width] give [queries, candidates]. */
  matrix(queries: tf.Tensor, candidates: tf.Tensor): tf.Tensor;
}

export const dot: Similarity = {
  name: 'dot',
  paired: (queries, candidates) => tf.sum(tf.mul(queries, candidates), 1),
  matrix: (queries, candidates) => tf.matMul(queries, candidates, false, true),
};

/** Rounding can leave a squared distance below zero, and the root has no gradient at zero. */
const SMALLEST_SQUARE = 1e-12;

function root(squares: tf.Tensor): tf.Tensor {
  return withGradient(
    [squares],
    () => {
      const value = tf.sqrt(tf.maximum(squares, SMALLEST_SQUARE));
      return { value, saved: [value] };
    },
    (gradient, [roots]) => [tf.mul(tf.div(gradient, roots), 0.5)],
  );
}

const squaredLength = (vectors: tf.Tensor): tf.Tensor => tf.sum(tf.square(vectors), 1);

export const l2: Similarity = {
  name: 'l2',
  paired: (queries, candidates) => tf.neg(root(squaredLength(tf.sub(queries, candidates)))),
  // |q - c|² = |q|² - 2 q·c + |c|²
  matrix: (queries, candidates) =>
    tf.neg(
      root(
        tf.add(
          linear(tf.mul(queries, -2), candidates, squaredLength(candidates)),
          tf.expandDims(squaredLength(queries), 1),
        ),
      ),
    ),
};

const byKernel = (name: Distance): Similarity => ({
  name,
  paired: (queries, candidates) => tf.neg(vectorLength(name, tf.sub(queries, candidates))),
  matrix: (queries, candidates) => tf.neg(pairwiseDistance(name, queries, candidates)),
});

export const l1 = byKernel('l1');
export const modulus = byKernel('modulus');
