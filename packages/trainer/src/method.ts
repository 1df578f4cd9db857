import type * as tf from '@tensorflow/tfjs';
import type { JobControl, Random } from 'keplm/core';
import type {
  Feeds,
  LossWeights,
  Optimizer,
  OptimizerSettings,
  Parameter,
  StreamedTensor,
  Tensors,
} from 'keplm/engine';

/** A batch not yet built, so that a resumed run can pass over those already done at no cost. */
export interface PlannedBatch<Batch> {
  /** It is read after `build`, which may correct it. */
  examples: number;
  /**
   * An array is a step of several passes, whose losses and gradients add up before the one update. Every rank builds
   * them all from the same random source, and runs some.
   */
  build(random: Random): Batch | Batch[] | Promise<Batch | Batch[]>;
}

/** Held-out figures by name. */
export type Metrics = Record<string, number>;

export interface Validation {
  /** The metric that picks the best model. */
  metric: string;
  lowerIsBetter?: boolean;
  run(control: JobControl): Promise<Metrics>;
  /** For a slow validation: spares a time budget the trial run that would otherwise measure it. */
  estimateSeconds?(): Promise<number>;
}

export interface StagePlace extends JobControl {
  /** Counted from 0. */
  stage: number;
  /** About how many examples the stage has time for from here. Unknown, and so infinite, before the first step. */
  examplesLeft: number;
  random: Random;
  /** Clears the optimiser's memory of parameters that have been given new values. */
  forget(parameters: readonly Parameter[]): void;
}

/**
 * Stages share the budget equally, and each has a fresh optimiser and the whole rate schedule. A stage's end cuts its
 * epoch short. Its last metrics stay among the later ones, and since scores do not compare, the latest model is kept.
 */
export interface Stages {
  count: number;
  /** Whole numbers that the checkpoint holds, such as labels made by the model. Resuming puts them back. */
  state: Record<string, Int32Array>;
  /** Called once before each epoch. It alone changes `state`, and does so only once it can no longer be stopped. */
  prepareEpoch(place: StagePlace): Promise<void>;
}

/** A table that lies on disk, and of which each rank holds only the rows that it is training. */
export interface SwappedTable {
  /** Those rows, under the table's name. No other rank has them, so their gradients do not travel. */
  window: Parameter;
  /** Lays the table out, with the window's optimiser state, from a checkpoint or else afresh. */
  open(optimizer: Optimizer, checkpoint?: string): Promise<void>;
  /** Writes every rank's window back, which `values` and `states` need. */
  flush(): Promise<void>;
  values(): StreamedTensor;
  /** By the optimiser's names. */
  states(): Map<string, StreamedTensor>;
}

/**
 * All that the trainer needs of a method: data preparation and named losses. For a resumed run to match an unbroken
 * one, a method keeps no state between batches but its parameters, which may be frozen, and that of its `stages`. It
 * takes all its randomness from the sources it is given.
 */
export interface Method<Batch extends Feeds> {
  parameters: readonly Parameter[];
  optimizer: OptimizerSettings;
  examplesPerEpoch: number;
  epoch(random: Random): Iterable<PlannedBatch<Batch>> | AsyncIterable<PlannedBatch<Batch>>;
  losses(batch: Tensors<Batch>): Record<string, tf.Tensor>;
  lossWeights?: LossWeights;
  stages?: Stages;
  /** Set by a method that divides a step among the ranks itself, and builds only this rank's passes. */
  dividesSteps?: boolean;
  /** Beside `parameters`. */
  table?: SwappedTable;
  /** Without it, the last model is the one kept. */
  validation?: Validation;
  /** Writes whatever else the run keeps of the present model. It is called whenever that is the best so far. */
  exportModel?(control: JobControl): Promise<void>;
}
