// Pooled vectors share most of their length. Left in, that part takes most of each step and drowns what tells them apart.
import * as tf from '@tensorflow/tfjs';

/**
 * `vectors` [rows, width], each less the mean of its group. `members` [rows, groups] has a 1 for a row's group, and none
 * for padding. The mean counts one vector of zeros too, so that a row alone in its pass is not lost.
 */
export function centred(vectors: tf.Tensor, members: tf.Tensor): tf.Tensor {
  const shares = tf.div(members, tf.add(tf.sum(members, 0, true), 1));
  return tf.sub(vectors, tf.matMul(members, tf.matMul(shares, vectors, true)));
}

/** The rows that `places` picks, centred among those that have a weight. */
export const centredTargets = (vectors: tf.Tensor, places: tf.Tensor, weights: tf.Tensor): tf.Tensor =>
  centred(tf.gather(vectors, places), tf.expandDims(tf.sign(weights), 1));
