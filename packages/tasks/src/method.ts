import * as tf from '@tensorflow/tfjs';
import { Random } from 'keplm/core';
import { trainingMemory } from 'keplm/encoder';
import { hostTensor, type Feeds, type HostTensor } from 'keplm/engine';
import type { Method } from 'keplm/trainer';
import { readyItem, type PassFeeds, type ReadyExamples, type ReadyItem, type TaskModel } from './model';
import { PassPlanner } from './passes';

export interface TrainingPass extends PassFeeds {
  targets: Feeds;
  /** [1]: one over the terms of the whole step, so that its passes add up to their mean. */
  share: HostTensor<Float32Array>;
}

/** What an epoch goes through, and how it is packed. */
export interface Lessons {
  items: ReadyItem[][];
  planner: PassPlanner;
}

const EPISODE_STREAM = 2 ** 30 + 1;

function joinItems(items: ReadyItem[]): ReadyItem {
  const rows = items.reduce((sum, { slots }) => sum + slots.rows, 0);
  const [sequences, reads] = [items.flatMap((item) => item.sequences), items.flatMap((item) => item.reads)];
  return readyItem(sequences, reads, { rows, data: items[0].data });
}

export function planLessons({ task, settings }: TaskModel, training: ReadyExamples): Lessons {
  const episodes = task.episodes?.(training.examples, new Random(settings.seed, EPISODE_STREAM));
  const items = episodes?.map((members) => [joinItems(members.flatMap((at) => training.items[at]))]) ?? training.items;
  return { items, planner: new PassPlanner(items.flat(), settings.batchTokens) };
}

/** Bytes for training. */
export function lessonMemory({ backbone, parameters, task }: TaskModel, { planner }: Lessons): Record<string, number> {
  const bytes = parameters.reduce((sum, { size, frozen }) => sum + 4 * size * (frozen ? 1 : 4), 0);
  const rows = (task.head.rowBytes ?? 0) * planner.mostSlots.rows;
  // Each pass after a step's first writes its gradients beside the sum so far.
  return { model: bytes, pass: trainingMemory(backbone.encoder, planner.largest).step + rows + bytes / 4 };
}

/** Fine-tuning, for any task and backbone. A step is `batchSize` examples, however many passes they fill. */
export function finetuningMethod(model: TaskModel, { items, planner }: Lessons): Method<TrainingPass> {
  const { head } = model.task;
  const { batchSize, weightDecay, clipNorm } = model.settings;

  function build(batch: ReadyItem[], random: Random): TrainingPass[] {
    const terms = batch.reduce((sum, item) => sum + item.terms, 0);
    const share = hostTensor(Float32Array.of(1 / Math.max(1, terms)));
    return planner.plan(batch).map((pass) => {
      const { feeds, placed } = model.pack(pass);
      return { ...feeds, targets: head.targets(placed, pass.slots, random), share };
    });
  }

  return {
    parameters: model.parameters,
    optimizer: { kind: 'adam', weightDecay, clipNorm },
    examplesPerEpoch: items.length,
    *epoch(random) {
      const order = random.permutation(items.length);
      for (let first = 0; first < order.length; first += batchSize) {
        const batch = [...order.subarray(first, first + batchSize)].flatMap((at) => items[at]);
        yield { examples: Math.min(batchSize, order.length - first), build: (random) => build(batch, random) };
      }
    },
    losses(pass) {
      const sums = Object.entries(head.losses(model.outputs(pass), pass.targets));
      return Object.fromEntries(sums.map(([name, sum]) => [name, tf.mul(sum, tf.reshape(pass.share, []))]));
    },
  };
}
