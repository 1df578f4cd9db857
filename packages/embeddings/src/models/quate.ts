import * as tf from '@tensorflow/tfjs';
import type { ScoringModel } from '../scoring-model';
import { dot } from '../similarity';
import { conjugate, multiply, QUATERNION, squaredModuli } from './algebra';

function toUnitLength(quaternions: tf.Tensor): tf.Tensor {
  const lengths = tf.sqrt(tf.add(squaredModuli(quaternions, 4), 1e-20));
  return tf.reshape(tf.div(tf.reshape(quaternions, [quaternions.shape[0], 4, -1]), lengths), quaternions.shape);
}

/** QuatE (Zhang et al., 2019): Σ (h ⊗ r/|r|) · t, with ⊗ the Hamilton product. */
export const quatE: ScoringModel = {
  name: 'quate',
  similarity: dot,
  parts: 4,
  hypercomplex: true,
  query: (anchor, relation) => multiply(QUATERNION, anchor, relation),
  inverse: (relation) => conjugate(QUATERNION, relation),
  relationQuery: (anchor, answer) => multiply(QUATERNION, conjugate(QUATERNION, anchor), answer),
  relations: { width: (dim) => dim, initialBound: 1, prepare: toUnitLength },
};
