import * as tf from '@tensorflow/tfjs';
import { crossEntropy, hostTensor, type Feeds, type HostTensor } from 'keplm/engine';
import type { Head, Placed, Slots } from '../task';

export type Loss<Data, Targets extends Feeds = Feeds> = Pick<Head<Data, Feeds, Targets>, 'targets' | 'losses'>;

type Weighted = { wanted: HostTensor; weights: HostTensor<Float32Array> };

/** As in the encoder's attention: enough to make a softmax weight exactly zero. */
const MASKED = -1e9;

/** [slots.rows]: 1 for the rows that belong to an item. */
function rowWeights(items: readonly Placed<unknown>[], slots: Slots): HostTensor<Float32Array> {
  const weights = new Float32Array(slots.rows);
  for (const { firstRow, rows } of items) weights.fill(1, firstRow, firstRow + rows);
  return hostTensor(weights);
}

export const weightedSum = (terms: tf.Tensor, weights: tf.Tensor): tf.Tensor => tf.sum(tf.mul(terms, weights));

/** Each row is of one class. `classesOf` lists them for an item. */
export function classLoss<Data>(classesOf: (data: Data) => readonly number[]): Loss<Data, Weighted> {
  return {
    targets(items, slots) {
      const wanted = new Int32Array(slots.rows);
      for (const { data, firstRow } of items) wanted.set(classesOf(data), firstRow);
      return { wanted: hostTensor(wanted), weights: rowWeights(items, slots) };
    },
    losses: (logits, { wanted, weights }) => ({ loss: weightedSum(crossEntropy(logits, wanted), weights) }),
  };
}

const CELL_LOSSES = {
  binary: (logits: tf.Tensor, wanted: tf.Tensor) => tf.sub(tf.softplus(logits), tf.mul(logits, wanted)),
  squared: (values: tf.Tensor, wanted: tf.Tensor) => tf.square(tf.sub(values, wanted)),
};

/** Each of a row's `width` outputs has a target of its own, and the row's loss is their mean. */
export function cellLoss<Data>(
  kind: keyof typeof CELL_LOSSES,
  width: number,
  valuesOf: (data: Data) => readonly number[],
): Loss<Data, Weighted> {
  return {
    targets(items, slots) {
      const wanted = new Float32Array(slots.rows * width);
      for (const { data, firstRow } of items) wanted.set(valuesOf(data), firstRow * width);
      return { wanted: hostTensor(wanted, [slots.rows, width]), weights: rowWeights(items, slots) };
    },
    losses: (outputs, { wanted, weights }) => ({
      loss: weightedSum(tf.mean(CELL_LOSSES[kind](outputs, wanted), 1), weights),
    }),
  };
}

/** In each of `width` columns, a softmax over an item's rows must pick the one that `rowsOf` gives for that column. */
export function pickLoss<Data>(
  width: number,
  rowsOf: (data: Data) => readonly number[],
): Loss<Data, Weighted & { bias: HostTensor<Float32Array> }> {
  return {
    targets(items, slots) {
      const wanted = new Int32Array(width * slots.items);
      const weights = new Float32Array(width * slots.items);
      const bias = new Float32Array(slots.items * slots.rows).fill(MASKED);
      items.forEach(({ data, firstRow, rows }, at) => {
        bias.fill(0, at * slots.rows + firstRow, at * slots.rows + firstRow + rows);
        rowsOf(data).forEach((row, column) => {
          wanted[column * slots.items + at] = firstRow + row;
          weights[column * slots.items + at] = 1 / width;
        });
      });
      return {
        wanted: hostTensor(wanted),
        weights: hostTensor(weights),
        bias: hostTensor(bias, [1, slots.items, slots.rows]),
      };
    },
    losses(outputs, { wanted, weights, bias }) {
      const logits = tf.add(tf.expandDims(tf.transpose(outputs), 1), bias); // [width, items, rows]
      return { loss: weightedSum(crossEntropy(tf.reshape(logits, [wanted.size, -1]), wanted), weights) };
    },
  };
}
