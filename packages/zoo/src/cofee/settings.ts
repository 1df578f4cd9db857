import { KgError } from 'keplm/core';
import type { LinkedSettings } from '../shared';

export interface CofeeSettings extends LinkedSettings {
  /** Without gazetteers, the most types to take from the entities. Each makes one more input of every sentence. */
  maxTypes: number;
  /** `TYPE=TEXT`, for a type whose name will not do as its query. */
  query?: string[];
  /** The most rounds of the second stage and of the third. Labels are made anew between them. */
  rounds: number;
  /** The fewest steps in a round. A model that does not yet heed its query picks every entity for every type. */
  roundSteps: number;
  /** δ: self-picking takes the starts and ends that are likelier than this. */
  pickThreshold: number;
  /** K */
  clusters: number;
  /** γ: the weight of the cluster loss. */
  clusterWeight: number;
}

export const COFEE_DEFAULTS = {
  epochs: 15,
  batchSize: 16,
  warmup: 0.1,
  maxTypes: 6,
  rounds: 5,
  roundSteps: 100,
  pickThreshold: 0.1,
  clusters: 23,
  clusterWeight: 0.001,
};

export function checkCofeeSettings(given: Partial<CofeeSettings>): void {
  const { maxTypes, rounds, clusters, pickThreshold, patience } = { ...COFEE_DEFAULTS, ...given };
  for (const [flag, value] of Object.entries({ '--max-types': maxTypes, '--rounds': rounds, '--clusters': clusters }))
    if (!(Number.isInteger(value) && value > 0))
      throw new KgError('KG_USAGE', `${flag} cannot be ${value}`, 'Give a whole number above 0');
  if (!(pickThreshold > 0 && pickThreshold < 1))
    throw new KgError('KG_USAGE', `--pick-threshold cannot be ${pickThreshold}`, 'Give a number between 0 and 1');
  if (patience)
    throw new KgError('KG_USAGE', 'Stopping early would leave out a stage of CoFEE', 'Leave out --patience');
}
