// What masked LM and the methods that learn from linked documents share: defaults, checks and memory.
import { createHash } from 'node:crypto';
import { KgError, type JobControl } from 'keplm/core';
import { loadEncoder, maskedLmMemory, usualLearningRate, type Encoder } from 'keplm/encoder';
import { RUNTIME_BYTES } from 'keplm/trainer';
import { passShapeOf, type LinkedSettings } from 'keplm/zoo';

/** `between` is how many of the `examples` to train on between validations. */
export const usualSettings = (encoder: Encoder, examples: number, between: number): LinkedSettings => ({
  maxLength: encoder.maxLength(undefined, 128),
  batchSize: 32,
  batchTokens: 1024,
  weightDecay: 0.01,
  clipNorm: 1,
  seed: 0,
  lr: usualLearningRate(encoder.bert.config.hidden_size),
  schedule: 'linear',
  warmup: 0.05,
  epochs: 3,
  validateEvery: Math.min(1, Number((between / examples).toPrecision(2))),
  patience: 0,
});

export const usualMemory = (encoder: Encoder, settings: LinkedSettings): Record<string, number> => ({
  ...maskedLmMemory(encoder, passShapeOf(settings)),
  runtime: RUNTIME_BYTES,
});

/** Refuses the settings that it cannot be trained with, before any text is read. */
export async function loadForPretraining(
  source: string,
  { dropout = 0, maxLength }: Partial<LinkedSettings>,
  control: JobControl,
  load = loadEncoder,
): Promise<Encoder> {
  if (dropout >= 1) throw new KgError('KG_USAGE', `--dropout cannot be ${dropout}`, 'Give a number below 1');
  const encoder = await load(source, control);
  encoder.maxLength(maxLength);
  return encoder;
}

export const fingerprintOf = (parts: (string | undefined)[]): string =>
  createHash('sha256').update(parts.join()).digest('hex').slice(0, 16);
