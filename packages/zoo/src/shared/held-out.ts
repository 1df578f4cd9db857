import * as tf from '@tensorflow/tfjs';
import { KgError, Random, silentReporter, type JobControl } from 'keplm/core';
import type { Device, Feeds, Tensors } from 'keplm/engine';
import { itemsAt, type LinkedSettings, type List } from './steps';

const MOST_VALIDATED = 1000;

/** [rows]: 1 where the likeliest class of `logits`, [rows, classes], is the label, and otherwise 0. */
export const isRight = (logits: tf.Tensor, labels: tf.Tensor): tf.Tensor =>
  tf.cast(tf.equal(tf.argMax(logits, 1), labels), 'float32');

export interface HeldOut<Item, Batch extends Feeds, Name extends string> {
  valid: List<Item>;
  /** As for a training step. */
  build(items: Item[], random: Random): Batch[] | Promise<Batch[]>;
  /** Of any shape, with 0 for padding. `tf.sign` turns a step's weights into counts. */
  counts(batch: Tensors<Batch>): Record<Name, tf.Tensor>;
}

/** Makes a function that adds up each named count over a seeded sample, with the same draws each time it is called. */
export function heldOutSums<Item, Batch extends Feeds, Name extends string>(
  { valid, build, counts }: HeldOut<Item, Batch, Name>,
  { seed, batchSize }: Pick<LinkedSettings, 'seed' | 'batchSize'>,
  device: Device,
): (control: JobControl) => Promise<Record<Name, number>> {
  const program = device.compile<Batch, string>((batch) =>
    Object.fromEntries(
      Object.entries<tf.Tensor>(counts(batch)).map(([name, values]) => [name, tf.reshape(tf.sum(values), [1])]),
    ),
  );
  return async ({ signal, reporter = silentReporter }) => {
    const random = new Random(seed);
    const sample = random.permutation(valid.length).subarray(0, MOST_VALIDATED);
    const sums: Record<string, number> = {};
    const progress = reporter.task('Validating', sample.length);
    try {
      for (let first = 0; first < sample.length; first += batchSize) {
        for (const pass of await build(itemsAt(valid, sample.subarray(first, first + batchSize)), random)) {
          if (signal?.aborted) throw new KgError('KG_INTERRUPTED', 'Validation was interrupted', 'Resume the run');
          for (const [name, [sum]] of Object.entries(await program.run(pass))) sums[name] = (sums[name] ?? 0) + sum;
        }
        progress.update(Math.min(sample.length, first + batchSize));
      }
    } finally {
      progress.finish();
    }
    return sums as Record<Name, number>;
  };
}
