import type * as tf from '@tensorflow/tfjs';
import { KgError, Random, silentReporter, type JobControl } from 'keplm/core';
import { Packer, parametersOf } from 'keplm/encoder';
import { hostTensor, type Feeds, type HostTensor, type Parameter, type Tensors } from 'keplm/engine';
import type { Backbone, Sequence } from './backbone';
import type { Load, PlannedPass } from './passes';
import { Framer, type Frame } from './framer';
import type { TaskSettings } from './settings';
import type { Example, Item, Placed, Task, TaskKind } from './task';

/** An item as the backbone reads it. */
export interface ReadyItem extends Load {
  sequences: Sequence[];
  /** For each sequence, the positions whose states the head wants. */
  reads: number[][];
  terms: number;
  cut?: boolean;
  data: unknown;
}

export interface ReadyExamples {
  examples: readonly Example[];
  /** For each example. */
  items: ReadyItem[][];
  /** How many examples were `cut`, were `windowed`, or have each of the backbone's notes. */
  counts: Record<string, number>;
}

export interface PassFeeds {
  backbone: Feeds;
  read: HostTensor<Int32Array>;
  head: Feeds;
}

const EXAMPLES_AT_ONCE = 1024;
const HEAD_STREAM = 2 ** 30;

export function stopIfAborted(signal?: AbortSignal): void {
  if (signal?.aborted) throw new KgError('KG_INTERRUPTED', 'The job was interrupted', 'Run it again');
}

function readsOf({ read, spans }: Frame, { places, spanPlaces }: Sequence): number[] {
  const place = (token: number): number => places?.[token] ?? token;
  return [...read.map(place), ...(spanPlaces ?? spans.map(({ start }) => place(start)))];
}

export function readyItem(
  sequences: Sequence[],
  reads: number[][],
  { rows, terms = 1, data }: Omit<Item, 'frames'>,
): ReadyItem {
  const lengths = sequences.map(({ ids }) => ids.length);
  const tokens = lengths.reduce((sum, length) => sum + length, 0);
  return { sequences, reads, terms, data, lengths, tokens, slots: { items: 1, reads: reads.flat().length, rows } };
}

/** A task's head on a backbone. */
export class TaskModel {
  private constructor(
    readonly task: Task,
    readonly backbone: Backbone,
    readonly settings: TaskSettings,
  ) {}

  /** With a new head. */
  static async create(
    kind: TaskKind,
    backbone: Backbone,
    settings: TaskSettings,
    seen?: readonly string[],
  ): Promise<TaskModel> {
    const { bert, tokenizer } = backbone.encoder;
    const { dropout, maxLength, seed } = settings;
    if (dropout !== undefined) bert.dropout = { hidden: dropout, attention: dropout };
    const framer = await Framer.create(tokenizer, maxLength, backbone.markerIds);
    const task = kind.create({ settings, backbone, framer, seen, random: new Random(seed, HEAD_STREAM) });
    return new TaskModel(task, backbone, settings);
  }

  get parameters(): Parameter[] {
    return parametersOf(this.backbone, this.task.head);
  }

  async prepare(
    examples: readonly Example[],
    { reporter = silentReporter, signal }: JobControl = {},
  ): Promise<ReadyExamples> {
    const ready: ReadyExamples = { examples, items: [], counts: { cut: 0, windowed: 0 } };
    for (const note of Object.keys(this.backbone.notes ?? {})) ready.counts[note] = 0;
    const progress = reporter.task('Tokenizing', examples.length);
    try {
      for (let first = 0; first < examples.length; first += EXAMPLES_AT_ONCE) {
        stopIfAborted(signal);
        await this.addExamples(examples.slice(first, first + EXAMPLES_AT_ONCE), ready);
        progress.update(ready.items.length);
      }
    } finally {
      progress.finish();
    }
    return ready;
  }

  private async addExamples(examples: readonly Example[], ready: ReadyExamples): Promise<void> {
    const byExample = await this.task.items(examples);
    const allFrames = byExample.flat().flatMap(({ frames }) => frames);
    const made = await this.backbone.sequences(allFrames, this.settings.maxLength);
    let taken = 0;
    for (const items of byExample) {
      const notes = new Set(items.some(({ windowed = items.length > 1 }) => windowed) ? ['windowed'] : []);
      const readyItems = items.map(({ frames, ...item }) => {
        const sequences = made.slice(taken, (taken += frames.length));
        const cut = frames.some((frame) => frame.cut);
        if (cut) notes.add('cut');
        for (const sequence of sequences) sequence.notes?.forEach((note) => notes.add(note));
        const reads = frames.map((frame, at) => readsOf(frame, sequences[at]));
        return { ...readyItem(sequences, reads, item), cut };
      });
      ready.items.push(readyItems);
      for (const note of notes) ready.counts[note] = (ready.counts[note] ?? 0) + 1;
    }
  }

  pack({ shape, slots, items }: PlannedPass<ReadyItem>): { feeds: PassFeeds; placed: Placed<unknown>[] } {
    const packer = new Packer(shape);
    const read = new Int32Array(slots.reads);
    let [nextRead, nextRow] = [0, 0];
    const placed = items.map(({ sequences, reads, data, slots: { rows } }) => {
      const place = { data, rows, firstRead: nextRead, firstRow: nextRow };
      sequences.forEach((sequence, at) => {
        packer.add(sequence);
        for (const position of reads[at]) read[nextRead++] = packer.spans.at(-1)!.start + position;
      });
      nextRow += rows;
      return place;
    });
    const backbone = this.backbone.feeds(packer, packer.texts);
    return { feeds: { backbone, read: hostTensor(read), head: this.task.head.feeds(placed, slots) }, placed };
  }

  /** [slots.rows, the head's width] */
  outputs({ backbone, read, head }: Tensors<PassFeeds>): tf.Tensor {
    return this.task.head.outputs(this.backbone.states(backbone, read), head);
  }
}
