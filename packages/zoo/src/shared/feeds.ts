// A program is compiled for each shape of its feeds, so lists are padded to a fixed number of slots.
import * as tf from '@tensorflow/tfjs';
import type { TextSpan } from 'keplm/core';
import { hostTensor, type HostTensor } from 'keplm/engine';

/** Taken from a logit, it makes that softmax weight exactly zero. */
export const MASKED = 1e9;

export const roundUp = (count: number, step: number): number => step * Math.ceil(count / step);

/** [slots], with 0 after the values. */
export function paddedIndexes(values: ArrayLike<number>, slots: number): HostTensor<Int32Array> {
  const data = new Int32Array(slots);
  data.set(values);
  return hostTensor(data);
}

/** [slots]: 1 for each of the first `count`, and 0 for padding. */
export const paddedWeights = (count: number, slots: number): HostTensor<Float32Array> =>
  hostTensor(new Float32Array(slots).fill(1, 0, count));

/** Sets every weight that is not 0 to one over their count, so that the losses of a step's passes add up to a mean. */
export function averageOver(weights: readonly HostTensor<Float32Array>[]): void {
  const count = weights.reduce((sum, { data }) => sum + data.filter(Boolean).length, 0);
  for (const { data } of weights) data.forEach((weight, at) => (data[at] = weight && 1 / count));
}

/** [slots, tokens]: each slot is the mean of its spans' means, as for the mentions of an entity. Padding is all 0. */
export function spanShares(
  groups: readonly (readonly TextSpan[])[],
  slots: number,
  tokens: number,
): HostTensor<Float32Array> {
  const data = new Float32Array(slots * tokens);
  groups.forEach((spans, slot) => {
    for (const { start, end } of spans)
      for (let at = start; at < end; at++) data[slot * tokens + at] += 1 / (spans.length * (end - start));
  });
  return hostTensor(data, [slots, tokens]);
}

/** `states` [tokens, hidden] to [slots, hidden], by `spanShares`. */
export const poolSpans = (states: tf.Tensor, shares: tf.Tensor): tf.Tensor => tf.matMul(shares, states);
