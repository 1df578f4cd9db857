// ONNX Runtime fuses no element-wise chains, so these have short gradients in place of the ones TF.js would derive.
import * as tf from '@tensorflow/tfjs';
import { activePass } from '../pass';
import { emit, emitMany } from '../trace/graph';
import { fused } from '../trace/tracer';
import { withGradient } from './with-gradient';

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
    (gradient, [x, weight]) => [tf.matMul(gradient, weight), tf.matMul(gradient, x, true, false), tf.sum(gradient, 0)],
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
        tf.sum(tf.mul(gradient, normal), 0),
        tf.sum(gradient, 0),
      ];
    },
  );
}

/** The exact form, x Φ(x). */
export function gelu(x: tf.Tensor): tf.Tensor {
  const cumulative = (x: tf.Tensor): tf.Tensor => tf.mul(tf.add(tf.erf(tf.mul(x, Math.SQRT1_2)), 1), 0.5);
  return withGradient(
    [x],
    () => ({
      value: fused(
        [x],
        (input) => emit('Gelu', [input], x.shape),
        () => tf.mul(x, cumulative(x)),
      )[0],
      saved: [x],
    }),
    (gradient, [x]) => {
      const density = tf.mul(tf.exp(tf.mul(tf.square(x), -0.5)), 1 / Math.sqrt(2 * Math.PI));
      return [tf.mul(gradient, tf.add(cumulative(x), tf.mul(x, density)))];
    },
  );
}

/** Does nothing outside a training program. */
export function dropout(x: tf.Tensor, rate: number): tf.Tensor {
  const pass = activePass();
  return pass.training && rate > 0 ? tf.mul(x, pass.dropoutMask(x.shape, rate)) : x;
}
