// The optimiser in TF.js, for devices that keep parameters in their own memory. `assembly/optimizer.kernel.ts` is the
// fast form for the CPU, and tests hold the two equal.
import * as tf from '@tensorflow/tfjs';
import { writeRows } from '../ops/write-rows';
import type { Coefficients, OptimizerSettings } from '../optimizer';

/** A function of tensors alone, which a device may compile once for each set of shapes. `name` identifies it. */
export interface Computation {
  name: string;
  apply(...inputs: tf.Tensor[]): tf.Tensor[];
}

export const COEFFICIENTS = ['scale', 'rate', 'epsilon', 'gain1', 'gain2', 'keep'] as const;

/** Gives the new values, then the new state. All are [rows, width], but for row-adagrad's state, [rows, 1]. */
type Rule = (gradient: tf.Tensor, arrays: tf.Tensor[], by: Record<keyof Coefficients, tf.Tensor>) => tf.Tensor[];

const descend = (values: tf.Tensor, direction: tf.Tensor, squares: tf.Tensor, by: Parameters<Rule>[2]): tf.Tensor =>
  tf.sub(values, tf.div(tf.mul(direction, by.rate), tf.add(tf.sqrt(squares), by.epsilon)));

const approach = (average: tf.Tensor, latest: tf.Tensor, gain: tf.Tensor): tf.Tensor =>
  tf.add(average, tf.mul(tf.sub(latest, average), gain));

const adagrad =
  (pool: (squares: tf.Tensor) => tf.Tensor): Rule =>
  (gradient, [values, squares], by) => {
    const sums = tf.add(squares, pool(tf.square(gradient)));
    return [descend(values, gradient, sums, by), sums];
  };

const RULES: Record<OptimizerSettings['kind'], Rule> = {
  adagrad: adagrad((squares) => squares),
  'row-adagrad': adagrad((squares) => tf.mean(squares, 1, true)),
  adam: (gradient, [values, first, second], by) => {
    const means = approach(first, gradient, by.gain1);
    const squares = approach(second, tf.square(gradient), by.gain2);
    return [descend(tf.mul(values, by.keep), means, squares, by), means, squares];
  },
};

const asMatrix = (x: tf.Tensor, rows = x.shape[0] ?? 1): tf.Tensor => tf.reshape(x, [rows, -1]);

function applyRule(kind: OptimizerSettings['kind'], inputs: tf.Tensor[], chosen?: tf.Tensor[]): tf.Tensor[] {
  const by = Object.fromEntries(COEFFICIENTS.map((name, at) => [name, inputs[at]])) as Parameters<Rule>[2];
  const [gradient, ...arrays] = inputs.slice(COEFFICIENTS.length);
  const tables = arrays.map((array) => asMatrix(array, arrays[0].shape[0] ?? 1));
  const scaled = tf.mul(asMatrix(gradient), by.scale);
  let results: tf.Tensor[];
  if (chosen) {
    // Each use of an id computes the same new row. That keeps shapes fixed, however many ids are distinct.
    const [ids, firstUses] = chosen;
    const rows = tables.map((table) => tf.gather(table, ids));
    results = RULES[kind](tf.gather(scaled, firstUses), rows, by).map((next, at) => writeRows(tables[at], ids, next));
  } else {
    results = RULES[kind](scaled, tables, by);
  }
  return results.map((result, at) => tf.reshape(result, arrays[at].shape));
}

/** From the coefficients, a whole gradient, the values and the state, to the new values and state. */
export const wholeUpdate = (kind: OptimizerSettings['kind']): Computation => ({
  name: `whole ${kind}`,
  apply: (...inputs) => applyRule(kind, inputs),
});

/** The same after ids and their first uses, for a gradient from `SUM_ROWS`. */
export const rowUpdate = (kind: OptimizerSettings['kind']): Computation => ({
  name: `rows ${kind}`,
  apply: (ids, firstUses, ...inputs) => applyRule(kind, inputs, [ids, firstUses]),
});

const sumByRow = (parts: tf.Tensor[], targets: tf.Tensor, rows: number): tf.Tensor =>
  tf.unsortedSegmentSum(asMatrix(tf.concat(parts)), targets as tf.Tensor1D, rows);

/** [ids, width]: each id's whole gradient at its first use, and zeros at its others. */
export const SUM_ROWS: Computation = {
  name: 'sum rows',
  apply: (firstUses, ...parts) => [sumByRow(parts, firstUses, firstUses.size)],
};

export const ADD_ROWS: Computation = {
  name: 'add rows',
  apply: (whole, ids, ...parts) => [tf.add(whole, tf.reshape(sumByRow(parts, ids, whole.shape[0]), whole.shape))],
};

export const ADD: Computation = { name: 'add', apply: (a, b) => [tf.add(a, b)] };

/** Row by row first: one long sum would lose digits, and leave most of a GPU idle. */
export const ADD_SQUARES: Computation = {
  name: 'add squares',
  apply: (total, x) => [tf.add(total, tf.sum(tf.sum(tf.square(asMatrix(x)), 1)))],
};
