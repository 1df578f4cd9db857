// Draws from a softmax inside a program, so that the pipeline needs no third pass through the encoder.
// A draw is a race: the winner of weight / exponential noise is distributed as the weights. Racing a whole vocabulary
// would need a number for each token, so it is laid out as a square, whose rows race and then the winning row's cells.
import * as tf from '@tensorflow/tfjs';
import type { Random } from 'keplm/core';
import { hostTensor, stopGradient, type HostTensor } from 'keplm/engine';

const sideOf = (choices: number): number => Math.ceil(Math.sqrt(choices));

/** [2, draws, side]: the noise for `sampleRows`. */
export function samplingNoise(draws: number, choices: number, random: Random): HostTensor<Float32Array> {
  const side = sideOf(choices);
  const data = new Float32Array(2 * draws * side).map(() => -Math.log((random.uint32() + 0.5) / 2 ** 32));
  return hostTensor(data, [2, draws, side]);
}

/** int32 [draws]: a column of each row of `logits` [draws, choices], at temperature 1. No gradient passes. */
export function sampleRows(logits: tf.Tensor, noise: tf.Tensor): tf.Tensor {
  const [draws, choices] = logits.shape;
  const side = sideOf(choices);
  const padded = tf.pad(tf.softmax(stopGradient(logits)), [
    [0, 0],
    [0, side * side - choices],
  ]);
  const square = tf.reshape(padded, [draws, side, side]);
  const [rowNoise, cellNoise] = tf.unstack(noise);
  const rows = tf.argMax(tf.div(tf.sum(square, 2), rowNoise), 1);
  const cells = tf.argMax(tf.div(tf.gather(square, rows, 1, 1), cellNoise), 1);
  return tf.add(tf.mul(rows, tf.scalar(side, 'int32')), cells);
}
