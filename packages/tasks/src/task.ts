// What a task is: a reader, the frames that the model sees of an example, a head with its loss, decoding and metrics.
import type * as tf from '@tensorflow/tfjs';
import type { Random } from 'keplm/core';
import type { Module } from 'keplm/encoder';
import type { Feeds, Tensors } from 'keplm/engine';
import type { Metrics } from 'keplm/trainer';
import type { Backbone } from './backbone';
import type { Origin, Source } from './files/source';
import type { Frame, Framer } from './framer';
import type { TaskSettings } from './settings';

/** One record of a file. */
export interface Example {
  at: Origin;
  /** The file's own name for it. */
  id?: string;
  /** Its document. No split parts the examples of one. */
  group: string;
  /** Examples that are scored together, such as a question's answers. No subset parts them. */
  bundle?: string;
}

/** Frames that go through the model in the same pass. An example is one item, or one for each of its windows. */
export interface Item<Data = unknown> {
  frames: Frame[];
  /** How many rows of the head's output are this item's. */
  rows: number;
  /** How many terms it adds to the loss, which is their mean over a step. 1 by default. */
  terms?: number;
  /** Whether its example is read in windows. By default it is if it has several items. */
  windowed?: boolean;
  /** Whatever the head and the decoding need. The frames themselves are not kept. */
  data: Data;
}

/** The fixed sizes of a pass. What its items leave over is padding. */
export type Slots = Record<'items' | 'reads' | 'rows', number>;

/** An item in a pass. Its states follow each other from `firstRead`: for each frame its `read`, then its `spans`. */
export interface Placed<Data> {
  data: Data;
  firstRead: number;
  firstRow: number;
  rows: number;
}

/** The shapes of its feeds and targets may depend on the slots alone. */
export interface Head<Data = unknown, Inputs extends Feeds = Feeds, Targets extends Feeds = Feeds> extends Module {
  /** What training keeps for each row, where the rows can outweigh the encoder. */
  readonly rowBytes?: number;
  feeds(items: readonly Placed<Data>[], slots: Slots): Inputs;
  /** [slots.reads, backbone width] to [slots.rows, any width]. */
  outputs(states: tf.Tensor, feeds: Tensors<Inputs>): tf.Tensor;
  targets(items: readonly Placed<Data>[], slots: Slots, random: Random): Targets;
  /** Each is summed over the items' terms. */
  losses(outputs: tf.Tensor, targets: Tensors<Targets>): Record<string, tf.Tensor>;
}

/** An example, with the head's rows for each of its items. */
export interface Scored<Of extends Example = Example, Data = unknown> {
  example: Of;
  items: { data: Data; outputs: Float32Array }[];
}

export interface Decision {
  /** A label, a number, an answer, or a list of tags or types. */
  prediction: string | number | string[];
  /** In the order of the run's labels, or of the example's choices. */
  probabilities?: number[];
  logits?: number[];
  [detail: string]: unknown;
}

export interface DecodingContext<Of extends Example, Data> {
  /** Runs the model again, for a task whose second stage depends on its first. */
  score(examples: readonly Of[]): Promise<Scored<Of, Data>[]>;
  /** Labelled examples that came with the request. */
  support?: readonly Of[];
}

export interface Task<Of extends Example = Example, Data = unknown> {
  head: Head<Data>;
  /** The metric that picks the best model. */
  metric: string;
  /** The items of each example, labelled or not. */
  items(examples: readonly Of[]): Promise<Item<Data>[][]>;
  /** For a task that learns from several examples at once: the indexes of those that make each training item. */
  episodes?(examples: readonly Of[], random: Random): number[][];
  /** Sets the head's frozen parameters, such as a threshold. It is shown only the examples that pick the model. */
  calibrate?(scored: Scored<Of, Data>[]): void;
  decide(scored: Scored<Of, Data>[], context: DecodingContext<Of, Data>): Decision[] | Promise<Decision[]>;
  measure(scored: Scored<Of, Data>[], context: DecodingContext<Of, Data>): Metrics | Promise<Metrics>;
}

export interface TaskParts {
  settings: TaskSettings;
  backbone: Backbone;
  framer: Framer;
  /** For the head's first values. */
  random: Random;
  /** What the kind's `seenIn` made of the training examples. */
  seen?: readonly string[];
}

export interface TaskKind<Of extends Example = Example, Data = unknown> {
  defaults?: Partial<TaskSettings>;
  /** Those of the settings that only some tasks take. */
  takes: readonly (keyof TaskSettings)[];
  read(source: Source): Of[] | Promise<Of[]>;
  /** The settings that follow from the training file, such as its labels. */
  survey(examples: readonly Of[], given: Partial<TaskSettings>): Partial<TaskSettings>;
  /** For a metric that discounts what training showed. The run keeps it. */
  seenIn?(training: readonly Of[]): string[];
  create(parts: TaskParts): Task<Of, Data>;
}
