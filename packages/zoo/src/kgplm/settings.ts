import { KgError } from 'keplm/core';
import type { LinkedSettings } from '../shared';

const SCHEMES = ['two-tower', 'pipeline'] as const;

export interface KgplmSettings extends LinkedSettings {
  /** Whether false spans come from the corpus's other mentions, or from the generator's samples. */
  scheme: (typeof SCHEMES)[number];
  /** λ: the weight of detection, where completion's is 1. */
  detectionWeight: number;
}

export const KGPLM_DEFAULTS = { scheme: 'two-tower', detectionWeight: 1 } as const;

export function checkKgplmSettings({ scheme = KGPLM_DEFAULTS.scheme }: Partial<KgplmSettings>): void {
  if (!SCHEMES.includes(scheme))
    throw new KgError('KG_USAGE', `There is no scheme "${scheme}"`, `Choose ${SCHEMES.join(' or ')}`);
}
