import * as tf from '@tensorflow/tfjs';
import { ranks } from 'keplm/core';
import { emit, type HostKernel } from '../trace/graph';
import { fused } from '../trace/tracer';
import { withGradient } from './with-gradient';

const kernel: HostKernel = ([own], [all]) => {
  all.set(own);
  ranks().sum([all as Float32Array]);
};

function summed(x: tf.Tensor): tf.Tensor {
  const eager = (): tf.Tensor => {
    const values = Float32Array.from(x.dataSync());
    ranks().sum([values]);
    return tf.tensor(values, x.shape);
  };
  return fused([x], (value) => emit(kernel, [value], value.shape), eager)[0];
}

/**
 * The sum of every rank's `x`, in the middle of a pass. Each rank's loss then depends on each rank's `x`, so the
 * gradient is such a sum too. It needs a device that `callsHost`.
 */
export function sumAcrossRanks(x: tf.Tensor): tf.Tensor {
  return withGradient(
    [x],
    () => ({ value: summed(x) }),
    (gradient) => [summed(gradient)],
  );
}
