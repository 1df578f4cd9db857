// ONNX Runtime fuses no element-wise chains, so these have short gradients in place of the ones TF.js would derive.
import * as tf from '@tensorflow/tfjs';
import { activePass } from '../pass';
import { emit, emitMany } from '../trace/graph';
import { fused } from '../trace/tracer';
import { withGradient } from './with-gradient';

/** As a product with ones, which ONNX Runtime does twice as fast as it sums down columns. */
const columnSums = (x: tf.Tensor): tf.Tensor => tf.reshape(tf.matMul(tf.ones([1, x.shape[0]]), x), [-1]);

/** `x`: [rows, in]; `weight`: [out, in]; `bias`: [out]. */
export function linear(x: tf.Tensor, weight: tf.Tensor, bias: tf.Tensor): tf.Tensor {
  const forward = (): tf.Tensor[] =>
    fused(
      [x, weight, bias],
      (...inputs) => emit('Gemm', inputs, [x.shape[0], weight.shape[0]], { transB: 1 }),
      () => tf.add(tf.matMul(x, weight, false, true), bias),
    );
  return withGradient(
    [x, weight, bias],
    () => ({ value: forward()[0], saved: [x, weight] }),
    (gradient, [x, weight]) => [tf.matMul(gradient, weight), tf.matMul(gradient, x, true, false), columnSums(gradient)],
  );
}

/** `x`: [rows, width]; `gain` and `bias`: [width]. */
export function layerNorm(x: tf.Tensor, gain: tf.Tensor, bias: tf.Tensor, epsilon: number): tf.Tensor {
  const perRow = [x.shape[0], 1];
  const rowMean = (values: tf.Tensor): tf.Tensor => tf.mean(values, 1, true);
  return withGradient(
    [x, gain, bias],
    () => {
      const [value, ...moments] = fused(
        [x, gain, bias],
        (...inputs) =>
          emitMany('LayerNormalization', inputs, [x.shape, perRow, perRow], { epsilon: { float: epsilon } }),
        () => {
          const mean = rowMean(x);
          const centred = tf.sub(x, mean);
          const inverseSpread = tf.rsqrt(tf.add(rowMean(tf.square(centred)), epsilon));
          return [tf.add(tf.mul(tf.mul(centred, inverseSpread), gain), bias), mean, inverseSpread];
        },
      );
      return { value, saved: [x, gain, ...moments] };
    },
    (gradient, [x, gain, mean, inverseSpread]) => {
      const normal = tf.mul(tf.sub(x, mean), inverseSpread);
      const scaled = tf.mul(gradient, gain);
      const projection = tf.add(tf.mul(normal, rowMean(tf.mul(scaled, normal))), rowMean(scaled));
      return [
        tf.mul(tf.sub(scaled, projection), inverseSpread),
        columnSums(tf.mul(gradient, normal)),
        columnSums(gradient),
      ];
    },
  );
}

/** Too small to change any float32 that matters, and it makes x Φ(x) / x come out as ½ at zero. */
const NUDGE = 2 ** -100;

/** The exact form, x Φ(x). */
export function gelu(x: tf.Tensor): tf.Tensor {
  return withGradient(
    [x],
    () => {
      const [value] = fused(
        [x],
        (input) => emit('Gelu', [input], x.shape),
        () => tf.mul(x, tf.mul(tf.add(tf.erf(tf.mul(x, Math.SQRT1_2)), 1), 0.5)),
      );
      return { value, saved: [x, value] };
    },
    (gradient, [x, value]) => {
      // Dividing the output by the input costs far less than a second error function.
      const cumulative = tf.div(tf.add(value, NUDGE / 2), tf.add(x, NUDGE));
      const density = tf.mul(tf.exp(tf.mul(tf.square(x), -0.5)), 1 / Math.sqrt(2 * Math.PI));
      return [tf.mul(gradient, tf.add(cumulative, tf.mul(x, density)))];
    },
  );
}

/** Does nothing outside a training program. */
export function dropout(x: tf.Tensor, rate: number): tf.Tensor {
  const pass = activePass();
  return pass.training && rate > 0 ? tf.mul(x, pass.dropoutMask(x.shape, rate)) : x;
}

/** Each row of `vectors` [rows, width] at length 1, so that their products are cosines. A row of zeros stays so. */
export const unitVectors = (vectors: tf.Tensor): tf.Tensor =>
  tf.mul(vectors, tf.rsqrt(tf.add(tf.sum(tf.square(vectors), 1, true), 1e-12)));
