import * as tf from '@tensorflow/tfjs';
import { emit } from '../trace/graph';
import { rowTargets } from '../trace/kernels';
import { fused } from '../trace/tracer';

/**
 * The table with `rows` at `ids`. Where an id repeats, its rows must be equal. It has no gradient. On the CPU it takes
 * no pass over the table when nothing else still needs that, as ONNX Runtime then writes in place.
 */
export function writeRows(table: tf.Tensor, ids: tf.Tensor, rows: tf.Tensor): tf.Tensor {
  return fused(
    [table, ids, rows],
    (x, at, updates) => emit('ScatterElements', [x, rowTargets(at, updates.shape), updates], x.shape),
    // TF.js's pure-JavaScript kernel overwrites its input, so it gets a copy.
    () => tf.tensorScatterUpdate(tf.getBackend() === 'cpu' ? tf.mul(table, 1) : table, tf.expandDims(ids, 1), rows),
  )[0];
}
