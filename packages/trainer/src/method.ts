import type * as tf from '@tensorflow/tfjs';
import type { JobControl, Random } from 'keplm/core';
import type { Feeds, LossWeights, OptimizerSettings, Parameter, Tensors } from 'keplm/engine';

/** A batch not yet built, so that a resumed run can pass over those already done at no cost. */
export interface PlannedBatch<Batch> {
  /** It is read after `build`, which may correct it. */
  examples: number;
  /** An array is a step of several passes, whose losses and gradients add up before the one update. */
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

/**
 * All that the trainer needs of a method: data preparation and named losses. For a resumed run to match an unbroken
 * one, a method keeps no state of its own between batches, and takes all its randomness from the sources it is given.
 */
export interface Method<Batch extends Feeds> {
  parameters: readonly Parameter[];
  optimizer: OptimizerSettings;
  examplesPerEpoch: number;
  epoch(random: Random): Iterable<PlannedBatch<Batch>> | AsyncIterable<PlannedBatch<Batch>>;
  losses(batch: Tensors<Batch>): Record<string, tf.Tensor>;
  lossWeights?: LossWeights;
  /** Without it, the last model is the one kept. */
  validation?: Validation;
  /** Writes whatever else the run keeps of the present model. It is called whenever that is the best so far. */
  exportModel?(control: JobControl): Promise<void>;
}
