// TF.js stops at an operation with no gradient, even one whose result only chooses, as in `where(greater(x, 0), x, y)`.
import * as tf from '@tensorflow/tfjs';

const CHOOSING_KERNELS = [
  tf.Equal,
  tf.NotEqual,
  tf.Greater,
  tf.Less,
  tf.LessEqual,
  tf.LogicalAnd,
  tf.LogicalOr,
  tf.LogicalNot,
];

for (const kernelName of CHOOSING_KERNELS) {
  if (tf.getGradient(kernelName)) continue;
  const names = kernelName === tf.LogicalNot ? ['x'] : ['a', 'b'];
  tf.registerGradient({
    kernelName,
    inputsToSave: names,
    gradFunc: (_, inputs) => Object.fromEntries(names.map((name, at) => [name, () => tf.fill(inputs[at].shape, 0)])),
  });
}
