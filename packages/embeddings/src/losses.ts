import * as tf from '@tensorflow/tfjs';
import {
  pickCells,
  replaceCells,
  stopGradient,
  summedCrossEntropy,
  withGradient,
  type HostTensor,
  type Tensors,
} from 'keplm/engine';
import { squaredModuli } from './models/algebra';

/** Where the answers are in a matrix of scores [queries, candidates]. A query may have several answers, or none. */
export interface Targets {
  /** int32 [examples]: the query that each answers. */
  rows: HostTensor;
  /** int32 [examples]: row × candidates + the answer's column. No two are the same. */
  cells: HostTensor;
  /** float32 [queries]: how many answers each has. */
  counts: HostTensor;
}

export interface LossSettings {
  /** γ of the margin and self-adversarial losses. */
  margin: number;
  /** α of the self-adversarial loss. At 0, negatives weigh the same. */
  temperature: number;
}

/** The mean loss of the examples. */
type RankingLoss = (scores: tf.Tensor, targets: Tensors<Targets>, settings: LossSettings) => tf.Tensor;

/** A score that takes a candidate out of any of these losses. It is finite so that 0 times it is 0. */
export const EXCLUDED = -1e30;

const withoutAnswers = (scores: tf.Tensor, cells: tf.Tensor): tf.Tensor =>
  replaceCells(scores, cells, tf.fill(cells.shape, EXCLUDED));

/** log(1 + eˣ) from operators that ONNX Runtime vectorises, which its Softplus is not. */
function softplus(x: tf.Tensor): tf.Tensor {
  return withGradient(
    [x],
    () => ({ value: tf.sub(tf.relu(x), tf.log(tf.sigmoid(tf.abs(x)))), saved: [x] }),
    (gradient, [x]) => [tf.mul(gradient, tf.sigmoid(x))],
  );
}

export const RANKING_LOSSES = {
  /** A query's other answers stay in the denominator. */
  'cross-entropy': (scores, { cells, counts }) => tf.div(summedCrossEntropy(scores, cells, counts), cells.size),

  /** Sun et al., 2019: -½[log σ(γ + s⁺) + Σ wⱼ log σ(-γ - sⱼ)], with w = softmax(α s) held constant. */
  'self-adversarial': (scores, { cells, counts }, { margin, temperature }) => {
    const negatives = withoutAnswers(scores, cells);
    // The smallest temperature still leaves excluded candidates with no weight.
    const weights = stopGradient(tf.softmax(tf.mul(negatives, Math.max(temperature, 1e-20))));
    const negativeLoss = tf.mul(counts, tf.sum(tf.mul(weights, softplus(tf.add(negatives, margin))), 1));
    const positiveLoss = softplus(tf.neg(tf.add(pickCells(scores, cells), margin)));
    return tf.div(tf.add(tf.sum(positiveLoss), tf.sum(negativeLoss)), 2 * cells.size);
  },

  /** The mean over negatives of max(0, γ - s⁺ + s⁻). */
  margin: (scores, { rows, cells, counts }, { margin }) => {
    const slack = tf.expandDims(tf.sub(margin, pickCells(scores, cells)), 1);
    const violations = tf.relu(tf.add(tf.gather(withoutAnswers(scores, cells), rows), slack)); // [examples, candidates]
    const negatives = tf.maximum(tf.sub(scores.shape[1]!, tf.gather(counts, rows)), 1);
    return tf.mean(tf.div(tf.sum(violations, 1), negatives));
  },
} satisfies Record<string, RankingLoss>;

export type LossName = keyof typeof RANKING_LOSSES;

/** N3 (Lacroix et al., 2018), [rows]: the sum of the cubed moduli of the numbers in each vector. */
export function n3(vectors: tf.Tensor, parts: number): tf.Tensor {
  const [rows] = vectors.shape;
  return withGradient(
    [vectors],
    () => {
      const squares = squaredModuli(vectors, parts);
      const moduli = parts === 1 ? tf.reshape(tf.abs(vectors), squares.shape) : tf.sqrt(squares);
      return { value: tf.reshape(tf.sum(tf.mul(squares, moduli), 2), [rows]), saved: [vectors, moduli] };
    },
    (gradient, [vectors, moduli]) => {
      const slopes = tf.mul(moduli, tf.reshape(tf.mul(gradient, 3), [rows, 1, 1]));
      return [tf.reshape(tf.mul(tf.reshape(vectors, [rows, parts, -1]), slopes), vectors.shape)];
    },
  );
}
