import * as tf from '@tensorflow/tfjs';
import { emit, type HostKernel } from '../trace/graph';
import { fusedOnHost } from '../trace/tracer';
import { withGradient } from './with-gradient';

const sumRows: HostKernel = ([values, rows], [sums], team) => {
  const width = values.length / rows.length;
  const [source, target] = team.layOut(width, [values.length, sums.length]);
  source.set(values);
  target.fill(0);
  for (let index = 0; index < rows.length; index++) {
    team.kernels.addInto(target.byteOffset + 4 * width * rows[index], source.byteOffset + 4 * width * index, 4 * width);
  }
  sums.set(target);
};

/**
 * `tf.gather` of a matrix's rows, with a gradient several times faster than ONNX Runtime's scatter. It cuts the
 * compiled graph in two, so it suits shallow models, which carry little across the cut.
 */
export function repeatRows(matrix: tf.Tensor, rows: tf.Tensor): tf.Tensor {
  const { shape } = matrix;
  return withGradient(
    [matrix],
    () => ({ value: tf.gather(matrix, rows), saved: [rows] }),
    (gradient, [rows]) =>
      fusedOnHost(
        [gradient, rows],
        (...inputs) => emit(sumRows, inputs, shape),
        () => tf.unsortedSegmentSum(gradient, rows as tf.Tensor1D, shape[0]),
      ),
  );
}
