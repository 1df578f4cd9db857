import * as tf from '@tensorflow/tfjs';
import { range, type Random } from 'keplm/core';
import { crossEntropy, hostTensor, type HostTensor, type Parameter, type Tensors } from 'keplm/engine';
import { MASKED } from './feeds';

/** The rivals of a pass's targets, which all of them share, with the log of each token's chance to be drawn. */
export interface Negatives {
  /** Each [negatives]. */
  ids: HostTensor<Int32Array>;
  logChances: HostTensor<Float32Array>;
  /** [targets] */
  targetLogChances: HostTensor<Float32Array>;
}

/** Draws tokens by their count in a sample, plus one. */
export class Proposal {
  /** [vocabulary + 1]: the summed counts of the tokens before each. */
  private readonly bounds: Float64Array;

  constructor(
    private readonly vocabulary: number,
    sample: Iterable<number>,
  ) {
    this.bounds = new Float64Array(vocabulary + 1).fill(1, 1);
    for (const token of sample) this.bounds[token + 1]++;
    for (let token = 0; token < vocabulary; token++) this.bounds[token + 1] += this.bounds[token];
  }

  /** A vocabulary of at most `count` tokens is taken whole, which makes the softmax exact. */
  draw(count: number, targets: Int32Array, random: Random): Negatives {
    const { bounds, vocabulary } = this;
    const isWhole = vocabulary <= count;
    const ids = isWhole ? range(vocabulary) : Int32Array.from({ length: count }, () => this.drawOne(random));
    const logChancesOf = (tokens: Int32Array): HostTensor<Float32Array> =>
      hostTensor(
        Float32Array.from(tokens, (id) => (isWhole ? 0 : Math.log((bounds[id + 1] - bounds[id]) / bounds[vocabulary]))),
      );
    return { ids: hostTensor(ids), logChances: logChancesOf(ids), targetLogChances: logChancesOf(targets) };
  }

  private drawOne(random: Random): number {
    const point = random.next() * this.bounds[this.vocabulary];
    let [low, high] = [0, this.vocabulary];
    while (high - low > 1) {
      const middle = (low + high) >>> 1;
      if (this.bounds[middle] <= point) low = middle;
      else high = middle;
    }
    return low;
  }
}

/** [targets]: the cross-entropy of each among the negatives other than itself. `states` is [targets, hidden]. */
export function sampledSoftmax(
  states: tf.Tensor,
  table: Parameter,
  targets: tf.Tensor,
  negatives: Tensors<Negatives>,
): tf.Tensor {
  const own = tf.sub(tf.sum(tf.mul(states, table.rows(targets)), 1), negatives.targetLogChances);
  const rivals = tf.sub(tf.matMul(states, table.rows(negatives.ids), false, true), negatives.logChances);
  const isSame = tf.cast(tf.equal(tf.expandDims(targets, 1), tf.expandDims(negatives.ids, 0)), 'float32');
  const logits = tf.concat([tf.expandDims(own, 1), tf.sub(rivals, tf.mul(isSame, MASKED))], 1);
  return crossEntropy(logits, tf.zerosLike(targets));
}
