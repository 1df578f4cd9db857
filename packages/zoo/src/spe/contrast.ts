// Matching the two views of a sentence, in the manner of MoCo (He et al., 2020).
import * as tf from '@tensorflow/tfjs';
import type { Module } from 'keplm/encoder';
import { hostTensor, Parameter, unitVectors, type HostTensor, type Tensors } from 'keplm/engine';
import { MASKED, paddedIndexes } from '../shared';
import type { ViewPass } from './batches';
import { centred } from './centring';

const SIDE_COUNT = 2;
/** Keeps the length of a vector of zeros from being a divisor. */
const TINY = 1e-12;

/** The momentum copy's vector for each of a step's views, where a sentence's two follow each other. */
export type Keys = Float32Array[];

export interface ContrastFeeds {
  /** [views, hidden]: the key of each view's other side. */
  positives: HostTensor<Float32Array>;
  /** [groups, negatives]: 0 for the negatives of a group, and otherwise `-MASKED`. */
  biases: HostTensor<Float32Array>;
  /** [views, 2]: 1 for a view's side. */
  sides: HostTensor<Float32Array>;
  /** [views] */
  groups: HostTensor<Int32Array>;
  weights: HostTensor<Float32Array>;
}

/**
 * Takes the step's mean of its side from each vector. That mean drifts from step to step, and a query would otherwise
 * learn only to tell the fresh key from the queue's older ones.
 */
export function keysOf(vectors: Keys, rawProducts: boolean): Keys {
  const sums = Array.from({ length: SIDE_COUNT }, () => new Float64Array(vectors[0].length));
  vectors.forEach((vector, place) => vector.forEach((value, at) => (sums[place % SIDE_COUNT][at] += value)));
  return vectors.map((vector, place) => {
    const key = vector.map((value, at) => value - (SIDE_COUNT * sums[place % SIDE_COUNT][at]) / vectors.length);
    const length = rawProducts ? 1 : Math.hypot(...key) + TINY;
    return key.map((value) => value / length);
  });
}

/** Likewise, within a pass. `vectors` is [views, hidden]. */
export function queriesOf(vectors: tf.Tensor, { sides }: Tensors<ContrastFeeds>, rawProducts: boolean): tf.Tensor {
  const queries = centred(vectors, sides);
  return rawProducts ? queries : unitVectors(queries);
}

/** [views, 1 + negatives], with the positive first. `negatives` is [any, hidden]. */
export function contrastLogits(
  queries: tf.Tensor,
  { positives, biases, groups }: Tensors<ContrastFeeds>,
  negatives: tf.Tensor,
  temperature: number,
): tf.Tensor {
  const scaled = tf.div(queries, temperature);
  const others = tf.add(tf.matMul(scaled, negatives, false, true), tf.gather(biases, groups));
  return tf.concat([tf.sum(tf.mul(scaled, positives), 1, true), others], 1);
}

function stacked(vectors: Keys, rows: number): HostTensor<Float32Array> {
  const { length: width } = vectors[0];
  const data = new Float32Array(rows * width);
  vectors.forEach((vector, row) => data.set(vector, row * width));
  return hostTensor(data, [rows, width]);
}

/** A view's group is its place, modulo the number of groups. */
export function contrastFeeds({ views, pairs }: ViewPass, keys: Keys, biases: ContrastFeeds['biases']): ContrastFeeds {
  const [slots] = pairs.starts.shape;
  const positives = views.map(({ place }) => keys[place ^ 1]);
  const groups = views.map(({ place }) => place % biases.shape[0]);
  const sides = hostTensor(new Float32Array(slots * SIDE_COUNT), [slots, SIDE_COUNT]);
  views.forEach(({ side }, at) => (sides.data[SIDE_COUNT * at + side] = 1));
  return {
    positives: stacked(positives, slots),
    biases,
    sides,
    groups: paddedIndexes(groups, slots),
    weights: hostTensor(new Float32Array(slots).fill(1 / keys.length, 0, views.length)),
  };
}

/** For held-out text, which has no past: a view's negatives are the other side of the batch's other sentences. */
export function batchNegatives(
  keys: Keys,
  batchSize: number,
): Record<'negatives' | 'biases', HostTensor<Float32Array>> {
  const rows = SIDE_COUNT * batchSize;
  const biases = hostTensor(new Float32Array(rows * rows).fill(-MASKED), [rows, rows]);
  keys.forEach((_, place) => {
    for (let row = (place ^ 1) % SIDE_COUNT; row < keys.length; row += SIDE_COUNT)
      if (row !== (place ^ 1)) biases.data[place * rows + row] = 0;
  });
  return { negatives: stacked(keys, rows), biases };
}

/**
 * The two queues, as one ring of sentences. It is frozen parameters, so that a checkpoint holds it. A step writes its
 * keys before it runs, so the ring has room for a batch beyond the queue's size.
 */
export class KeyQueues implements Module {
  readonly parameters: Parameter[];
  /** [2 * capacity, hidden] */
  readonly keys: Parameter;
  /** The next place to write, and how many sentences are queued. */
  private readonly counts = new Parameter('spe.queue.counts', [2]);
  private readonly capacity: number;

  constructor(
    private readonly size: number,
    batchSize: number,
    hidden: number,
  ) {
    this.capacity = size + batchSize;
    this.keys = new Parameter('spe.queue.keys', [SIDE_COUNT * this.capacity, hidden]);
    this.parameters = [this.keys, this.counts];
    for (const parameter of this.parameters) parameter.frozen = true;
  }

  /** Adds a step's keys, and returns that step's biases: for each side, the other side's latest `reach` keys from before. */
  push(keys: Keys, reach = Infinity): ContrastFeeds['biases'] {
    const { capacity, size } = this;
    const rows = SIDE_COUNT * capacity;
    const [next, queued] = this.counts.data;
    const biases = hostTensor(new Float32Array(SIDE_COUNT * rows).fill(-MASKED), [SIDE_COUNT, rows]);
    for (let age = 1; age <= Math.min(queued, reach); age++) {
      const first = SIDE_COUNT * ((next + capacity - age) % capacity);
      biases.data[first + 1] = biases.data[rows + first] = 0;
    }
    keys.forEach((key, place) => this.keys.data.set(key, ((SIDE_COUNT * next + place) % rows) * key.length));
    const added = keys.length / SIDE_COUNT;
    this.counts.data.set([(next + added) % capacity, Math.min(size, queued + added)]);
    return biases;
  }
}
