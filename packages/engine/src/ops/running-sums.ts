import * as tf from '@tensorflow/tfjs';
import { emit, scalar } from '../trace/graph';
import { fused } from '../trace/tracer';

/** [rows, length]: the sum of the values before each one in its row. It has no gradient. */
export function runningSums(x: tf.Tensor): tf.Tensor {
  return fused(
    [x],
    (input) => emit('CumSum', [input, scalar(1, 'int32')], x.shape, { exclusive: 1 }),
    () => tf.cumsum(x, 1, true),
  )[0];
}
