// Operations on chosen cells of a [rows, columns] matrix. `cells` is int32 [count]: row × columns + column, all distinct.
import * as tf from '@tensorflow/tfjs';
import { withGradient } from './with-gradient';
import { writeRows } from './write-rows';

const read = (matrix: tf.Tensor, cells: tf.Tensor): tf.Tensor => tf.gather(tf.reshape(matrix, [-1]), cells);

const write = (matrix: tf.Tensor, cells: tf.Tensor, values: tf.Tensor): tf.Tensor =>
  tf.reshape(writeRows(tf.reshape(matrix, [-1]), cells, values), matrix.shape);

/** [count]: the values in the cells. */
export function pickCells(matrix: tf.Tensor, cells: tf.Tensor): tf.Tensor {
  return withGradient(
    [matrix],
    () => ({ value: read(matrix, cells), saved: [cells] }),
    (gradient, [cells]) => [write(tf.fill(matrix.shape, 0), cells, gradient)],
  );
}

/** The matrix with `values` [count] in the cells. */
export function replaceCells(matrix: tf.Tensor, cells: tf.Tensor, values: tf.Tensor): tf.Tensor {
  return withGradient(
    [matrix, values],
    () => ({ value: write(matrix, cells, values), saved: [cells] }),
    (gradient, [cells]) => {
      const picked = read(gradient, cells);
      // Zeros that depend on the read make it run first, so that the write can be in place.
      return [write(gradient, cells, tf.sub(picked, picked)), picked];
    },
  );
}

/** The smallest probability that a reported loss tells apart from zero. Gradients are exact below it too. */
const SMALLEST_PROBABILITY = 1e-37;

const surprise = (probabilities: tf.Tensor): tf.Tensor => tf.neg(tf.log(tf.add(probabilities, SMALLEST_PROBABILITY)));

/** [rows]: the softmax cross-entropy of each row of `logits` against the column in `labels`, int32 [rows]. */
export function crossEntropy(logits: tf.Tensor, labels: tf.Tensor): tf.Tensor {
  const [rows, columns] = logits.shape;
  return withGradient(
    [logits],
    () => {
      const cells = tf.add(labels, tf.tensor1d(Int32Array.from({ length: rows }, (_, row) => row * columns)));
      const probabilities = tf.softmax(logits);
      const correct = read(probabilities, cells);
      return { value: surprise(correct), saved: [probabilities, correct, cells] };
    },
    (gradient, [probabilities, correct, cells]) => [
      tf.mul(write(probabilities, cells, tf.sub(correct, 1)), tf.expandDims(gradient, 1)),
    ],
  );
}

/** The cross-entropy summed over the cells, where a row has `counts` [rows] of them and so one softmax serves several. */
export function summedCrossEntropy(logits: tf.Tensor, cells: tf.Tensor, counts: tf.Tensor): tf.Tensor {
  return withGradient(
    [logits],
    () => {
      const probabilities = tf.softmax(logits);
      return { value: tf.sum(surprise(read(probabilities, cells))), saved: [probabilities, cells, counts] };
    },
    (gradient, [probabilities, cells, counts]) => {
      const expected = tf.mul(probabilities, tf.expandDims(counts, 1));
      return [tf.mul(write(expected, cells, tf.sub(read(expected, cells), 1)), gradient)];
    },
  );
}
