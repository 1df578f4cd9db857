import { KgError } from 'keplm/core';
import type { LinkedSettings } from '../shared';

export interface SpeSettings extends LinkedSettings {
  /** Of the three losses. */
  tokenWeight: number;
  permutationWeight: number;
  contrastWeight: number;
  /** What a step leaves of the momentum copy's values. By default it follows from the run's length. */
  momentum?: number;
  /** The past vectors of each view that serve as negatives. By default those that are still fresh. */
  queueSize?: number;
  temperature: number;
  /** Contrast the vectors as they are, like the paper's code, and not at unit length. */
  rawProducts: boolean;
}

export const SPE_DEFAULTS = {
  batchSize: 16,
  tokenWeight: 0.5,
  permutationWeight: 1,
  contrastWeight: 0.3,
  temperature: 0.2,
  rawProducts: false,
};

export const LONGEST_QUEUE = 65_536;

/** A queue as long as the corpus would hold a sentence's own vector among its negatives. */
export const queueSizeFor = ({ queueSize }: SpeSettings, sentences: number): number =>
  queueSize ?? Math.min(LONGEST_QUEUE, Math.ceil(sentences / 4));

const MOMENTUM = { least: 0.9, most: 0.999, renewals: 10 };

/** The paper's 0.999 would leave a short run's keys to the random start, so the copy is renewed ten times in a run. */
export function momentumFor({ momentum, steps, epochs = 1, batchSize }: SpeSettings, sentences: number): number {
  const length = steps ?? (epochs * sentences) / batchSize;
  return momentum ?? Math.min(MOMENTUM.most, Math.max(MOMENTUM.least, 1 - MOMENTUM.renewals / length));
}

/** How far the copy may have moved to the model since it made a key that is still a negative. */
const MOST_DRIFT = 0.1;

/**
 * The queued sentences that serve as negatives. Older keys are too easy to tell from a fresh one. The queue itself keeps
 * its size, so that a run can be resumed to another length.
 */
export const reachFor = ({ queueSize, batchSize }: SpeSettings, momentum: number): number =>
  queueSize ?? batchSize * Math.max(1, Math.round(MOST_DRIFT / (1 - momentum)));

export function checkSpeSettings({ momentum = 0, queueSize = 1, temperature = 1 }: Partial<SpeSettings>): void {
  if (!(momentum >= 0 && momentum <= 1))
    throw new KgError('KG_USAGE', `--momentum cannot be ${momentum}`, 'Give a number from 0 to 1');
  if (!(Number.isInteger(queueSize) && queueSize > 0))
    throw new KgError('KG_USAGE', `--queue-size cannot be ${queueSize}`, 'Give a whole number above 0');
  if (!(temperature > 0))
    throw new KgError('KG_USAGE', `--temperature cannot be ${temperature}`, 'Give a number above 0');
}
