// Operations on one chosen column in each row of a [rows, columns] matrix. `columns` is int32 [rows].
import * as tf from '@tensorflow/tfjs';
import { emit } from '../trace/graph';
import { reshape } from '../trace/simplify';
import { fused } from '../trace/tracer';
import { withGradient } from './with-gradient';

function chosen(matrix: tf.Tensor, columns: tf.Tensor): tf.Tensor {
  return tf.equal(tf.expandDims(columns, 1), tf.range(0, matrix.shape[1]!, 1, 'int32'));
}

function read(matrix: tf.Tensor, columns: tf.Tensor): tf.Tensor {
  const shape = [columns.size, 1];
  return fused(
    [matrix, columns],
    (x, at) => reshape(emit('GatherElements', [x, reshape(at, shape)], shape, { axis: 1 }), columns.shape),
    () => tf.sum(tf.where(chosen(matrix, columns), matrix, tf.zerosLike(matrix)), 1),
  )[0];
}

function write(matrix: tf.Tensor, columns: tf.Tensor, values: tf.Tensor): tf.Tensor {
  const shape = [columns.size, 1];
  return fused(
    [matrix, columns, values],
    (x, at, updates) => emit('ScatterElements', [x, reshape(at, shape), reshape(updates, shape)], x.shape, { axis: 1 }),
    () => tf.where(chosen(matrix, columns), tf.broadcastTo(tf.reshape(values, shape), matrix.shape), matrix),
  )[0];
}

/** [rows]: each row's value in its column. */
export function pickColumns(matrix: tf.Tensor, columns: tf.Tensor): tf.Tensor {
  return withGradient(
    [matrix],
    () => ({ value: read(matrix, columns), saved: [columns] }),
    (gradient, [columns]) => [write(tf.fill(matrix.shape, 0), columns, gradient)],
  );
}

/** The matrix with `values` [rows] in the chosen places. */
export function replaceColumns(matrix: tf.Tensor, columns: tf.Tensor, values: tf.Tensor): tf.Tensor {
  return withGradient(
    [matrix, values],
    () => ({ value: write(matrix, columns, values), saved: [columns] }),
    (gradient, [columns]) => {
      const picked = read(gradient, columns);
      // Zeros that depend on the read make it run first, so that the write can reuse the gradient's memory.
      return [write(gradient, columns, tf.sub(picked, picked)), picked];
    },
  );
}

/** The smallest probability that a reported loss tells apart from zero. Gradients are exact below it too. */
const SMALLEST_PROBABILITY = 1e-37;

/** [rows]: the softmax cross-entropy of each row of `logits` against the column in `labels`. */
export function crossEntropy(logits: tf.Tensor, labels: tf.Tensor): tf.Tensor {
  return withGradient(
    [logits],
    () => {
      const probabilities = tf.softmax(logits);
      const correct = read(probabilities, labels);
      return { value: tf.neg(tf.log(tf.add(correct, SMALLEST_PROBABILITY))), saved: [probabilities, correct, labels] };
    },
    (gradient, [probabilities, correct, labels]) => [
      tf.mul(write(probabilities, labels, tf.sub(correct, 1)), tf.expandDims(gradient, 1)),
    ],
  );
}
