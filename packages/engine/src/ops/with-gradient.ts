import * as tf from '@tensorflow/tfjs';

interface Forward {
  value: tf.Tensor;
  /** Every tensor that `backward` reads, inputs included: an eager backend may have freed any other by then. */
  saved?: tf.Tensor[];
}

/** An operation on `inputs` with its own gradient. `backward` returns one tensor for each input. */
export function withGradient(
  inputs: tf.Tensor[],
  forward: () => Forward,
  backward: (gradient: tf.Tensor, saved: tf.Tensor[]) => tf.Tensor[],
): tf.Tensor {
  return tf.customGrad((...args) => {
    const { value, saved = [] } = forward();
    (args.at(-1) as tf.GradSaveFunc)(saved);
    return { value, gradFunc: backward };
  })(...inputs);
}

/** The same values, as a constant of the backward pass. */
export function stopGradient(x: tf.Tensor): tf.Tensor {
  return withGradient(
    [],
    () => ({ value: tf.clone(x) }),
    () => [],
  );
}
