import { KgError } from 'keplm/core';
import { flagOf } from 'keplm/trainer';
import type { LinkedSettings } from '../shared';

export interface LukeSettings extends LinkedSettings {
  /** The most entities that get a new row, the most mentioned first. Any other is read as `[UNK]`. */
  maxEntities: number;
  /** Entities drawn for the sampled softmax of a pass. A table no larger is taken whole. */
  negatives: number;
  /** The paper's first stage: only the entities' side learns. */
  freezeEncoder: boolean;
}

export const LUKE_DEFAULTS = { maxEntities: 500_000, negatives: 2048, freezeEncoder: false };

export function checkLukeSettings(given: Partial<LukeSettings>): void {
  for (const name of ['maxEntities', 'negatives'] as const) {
    const value = given[name] ?? 1;
    if (!(Number.isInteger(value) && value > 0))
      throw new KgError('KG_USAGE', `${flagOf(name)} cannot be ${value}`, 'Give a whole number above 0');
  }
}
