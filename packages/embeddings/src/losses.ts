// Each ranking loss takes `scores` [batch, candidates] and the column of each row's answer, and returns a scalar.
import * as tf from '@tensorflow/tfjs';
import { crossEntropy, pickColumns, replaceColumns, stopGradient, withGradient } from 'keplm/engine';
import { squaredModuli } from './models/algebra';

export interface LossSettings {
  /** γ of the margin and self-adversarial losses. */
  margin: number;
  /** α of the self-adversarial loss. At 0, negatives weigh the same. */
  temperature: number;
}

type RankingLoss = (scores: tf.Tensor, labels: tf.Tensor, settings: LossSettings) => tf.Tensor;

/** A score that takes a candidate out of any of these losses. It is finite so that 0 times it is 0. */
export const EXCLUDED = -1e30;

const withoutAnswers = (scores: tf.Tensor, labels: tf.Tensor): tf.Tensor =>
  replaceColumns(scores, labels, tf.fill(labels.shape, EXCLUDED));

/** log(1 + eˣ) from operators that ONNX Runtime vectorises, which its Softplus is not. */
function softplus(x: tf.Tensor): tf.Tensor {
  return withGradient(
    [x],
    () => ({ value: tf.sub(tf.relu(x), tf.log(tf.sigmoid(tf.abs(x)))), saved: [x] }),
    (gradient, [x]) => [tf.mul(gradient, tf.sigmoid(x))],
  );
}

export const RANKING_LOSSES = {
  'cross-entropy': (scores, labels) => tf.mean(crossEntropy(scores, labels)),

  /** Sun et al., 2019: -½[log σ(γ + s⁺) + Σ wⱼ log σ(-γ - sⱼ)], with w = softmax(α s) held constant. */
  'self-adversarial': (scores, labels, { margin, temperature }) => {
    const negatives = withoutAnswers(scores, labels);
    // The smallest temperature still leaves excluded candidates with no weight.
    const weights = stopGradient(tf.softmax(tf.mul(negatives, Math.max(temperature, 1e-20))));
    const negativeLoss = tf.sum(tf.mul(weights, softplus(tf.add(negatives, margin))), 1);
    const positiveLoss = softplus(tf.neg(tf.add(pickColumns(scores, labels), margin)));
    return tf.mul(tf.mean(tf.add(positiveLoss, negativeLoss)), 0.5);
  },

  /** The mean over negatives of max(0, γ - s⁺ + s⁻). */
  margin: (scores, labels, { margin }) => {
    const slack = tf.expandDims(tf.sub(margin, pickColumns(scores, labels)), 1);
    const [batch, candidates] = scores.shape;
    return tf.div(tf.sum(tf.relu(tf.add(withoutAnswers(scores, labels), slack))), batch * Math.max(1, candidates - 1));
  },
} satisfies Record<string, RankingLoss>;

export type LossName = keyof typeof RANKING_LOSSES;

/** N3 (Lacroix et al., 2018): the cubed moduli of the numbers in `vectors`, summed, for each row on average. */
export function n3(vectors: tf.Tensor, parts: number): tf.Tensor {
  const [batch] = vectors.shape;
  return withGradient(
    [vectors],
    () => {
      const squares = squaredModuli(vectors, parts);
      const moduli = parts === 1 ? tf.reshape(tf.abs(vectors), squares.shape) : tf.sqrt(squares);
      return { value: tf.mean(tf.sum(tf.mul(squares, moduli), 2)), saved: [vectors, moduli] };
    },
    (gradient, [vectors, moduli]) => {
      const slopes = tf.mul(moduli, tf.mul(gradient, 3 / batch));
      return [tf.reshape(tf.mul(tf.reshape(vectors, [batch, parts, -1]), slopes), vectors.shape)];
    },
  );
}
