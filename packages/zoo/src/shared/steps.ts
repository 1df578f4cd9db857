import type { Random } from 'keplm/core';
import type { Feeds } from 'keplm/engine';
import type { Method, TrainingSettings } from 'keplm/trainer';

export interface LinkedSettings extends TrainingSettings {
  /** The length of a packed row, and so of the longest window. */
  maxLength: number;
  /** Tokens in one pass through the encoder. A step adds up the gradients of as many passes as its windows fill. */
  batchTokens: number;
  /** In place of the config's rates. */
  dropout?: number;
  weightDecay: number;
  /** The largest joint norm of a step's gradients. 0 does not clip. */
  clipNorm: number;
}

/** A method whose optimiser is left to the settings. */
export type LinkedMethod<Batch extends Feeds> = Omit<Method<Batch>, 'optimizer'>;

/** Items that may lie on disk. */
export interface List<Item> {
  readonly length: number;
  get(index: number): Item;
}

/** Each item once an epoch, in a seeded order. A step reads its items only when it is built, so resuming skips freely. */
export function epochsOver<Item, Batch extends Feeds>(
  items: List<Item>,
  batchSize: number,
  build: (items: Item[], random: Random) => Batch[] | Promise<Batch[]>,
  orderOf = (random: Random): Int32Array => random.permutation(items.length),
): Pick<Method<Batch>, 'examplesPerEpoch' | 'epoch'> {
  return {
    examplesPerEpoch: items.length,
    *epoch(random) {
      const order = orderOf(random);
      for (let first = 0; first < order.length; first += batchSize) {
        const chosen = order.subarray(first, first + batchSize);
        yield { examples: chosen.length, build: (random) => build(itemsAt(items, chosen), random) };
      }
    },
  };
}

export const itemsAt = <Item>(items: List<Item>, indexes: Int32Array): Item[] =>
  Array.from(indexes, (index) => items.get(index));
