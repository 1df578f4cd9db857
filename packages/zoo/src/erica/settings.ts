import { KgError } from 'keplm/core';
import type { LinkedSettings } from '../shared';

/** A window outside these is not trained on. */
export interface WindowLimits {
  minEntities: number;
  maxEntities?: number;
  minFacts: number;
  maxFacts?: number;
}

export interface EricaSettings extends LinkedSettings, WindowLimits {
  /** τ, which divides every cosine. */
  temperature: number;
  /** The most pairs that relation discrimination sets against a positive. */
  negatives: number;
  /** A control: train on facts whose relations and tails are dealt out at random. */
  shuffleLabels: boolean;
}

export const ERICA_DEFAULTS = {
  maxLength: 256,
  // Pairs meet only within a pass, so it is larger than usual.
  batchTokens: 2048,
  batchSize: 16,
  temperature: 0.05,
  negatives: 64,
  minEntities: 2,
  minFacts: 1,
  shuffleLabels: false,
};

export function checkEricaSettings({ temperature = 1, negatives = 1, batchSize = 4 }: Partial<EricaSettings>): void {
  const refuse = (flag: string, value: number, expected: string): never => {
    throw new KgError('KG_USAGE', `${flag} cannot be ${value}`, `Give ${expected}`);
  };
  if (!(temperature > 0)) refuse('--temperature', temperature, 'a number above 0');
  if (!(Number.isInteger(negatives) && negatives > 0)) refuse('--negatives', negatives, 'a whole number above 0');
  if (batchSize < 4) refuse('--batch-size', batchSize, '4 or more, since each objective takes half of a step');
}
