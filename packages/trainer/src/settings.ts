import { KgError } from 'keplm/core';

/** When training ends: at the first of these to be reached. */
export interface Budget {
  epochs?: number;
  steps?: number;
  /** Includes validation. */
  maxMinutes?: number;
  /** Validations in a row with no improvement. 0 never stops early. */
  patience?: number;
}

export const SCHEDULES = ['constant', 'linear'] as const;

export interface TrainingSettings extends Budget {
  seed: number;
  /** Examples in a step. A run records those of all its ranks together; a job is given those of each. */
  batchSize: number;
  lr: number;
  /** `linear` takes the rate down to zero at the end of the budget. */
  schedule: (typeof SCHEDULES)[number];
  /** The share of the budget over which the rate rises from zero. */
  warmup: number;
  /** Epochs between validations. It may be a fraction. */
  validateEvery: number;
}

export const BUDGET_KEYS: readonly string[] = ['epochs', 'steps', 'maxMinutes', 'patience'] satisfies (keyof Budget)[];

/** The fields of `values` that are not undefined. */
export function definedOnly<Values extends object>(values: Values): Partial<Values> {
  return Object.fromEntries(Object.entries(values).filter(([, value]) => value !== undefined)) as Partial<Values>;
}

/**
 * Lays `given` over `base`. Whoever states a length of training gets that length: the base's limits are dropped, and
 * so is its early stopping if the length is in steps or epochs.
 */
export function overlaySettings<Settings extends Budget>(base: Settings, given: Partial<Settings>): Settings {
  const counted = given.epochs !== undefined || given.steps !== undefined;
  const noLimits =
    counted || given.maxMinutes !== undefined ? { epochs: undefined, steps: undefined, maxMinutes: undefined } : {};
  return definedOnly({ ...base, ...noLimits, ...(counted && { patience: 0 }), ...definedOnly(given) }) as Settings;
}

/** `batchSize` as `--batch-size`. */
export const flagOf = (setting: string): string =>
  `--${setting.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;

/** The command line checks its own flags; this catches the same slips in a library call. */
export function checkSettings(settings: TrainingSettings): void {
  const refuse = (name: string, value: unknown, expected: string): never => {
    throw new KgError('KG_USAGE', `${flagOf(name)} cannot be ${value}`, `Give ${expected}`);
  };
  for (const [name, value] of Object.entries(settings)) {
    if (typeof value === 'number' && !(value >= 0 && value < Infinity)) refuse(name, value, 'a number, 0 or above');
  }
  if (!Number.isInteger(settings.batchSize) || settings.batchSize < 1)
    refuse('batchSize', settings.batchSize, 'a whole number above 0');
  if (!(settings.validateEvery > 0)) refuse('validateEvery', settings.validateEvery, 'a number above 0');
  if (!SCHEDULES.includes(settings.schedule)) refuse('schedule', settings.schedule, SCHEDULES.join(' or '));
}

/** The multiplier of the learning rate for a step that takes training from share `from` of its budget to `to`. */
export function rateFactor(
  { schedule, warmup }: Pick<TrainingSettings, 'schedule' | 'warmup'>,
  from: number,
  to: number,
): number {
  if (from < warmup) return Math.min(1, to / warmup);
  return schedule === 'linear' ? Math.max(0, (1 - from) / (1 - warmup)) : 1;
}
