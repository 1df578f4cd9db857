import { KgError } from 'keplm/core';
import { LONG_TAIL_DEFAULTS, type LongTailSettings } from 'keplm/corpus';
import type { LinkedSettings } from '../shared';

export interface ImportanceSettings {
  /** How many of the starting encoder's layers measure semantic importance: all by default. 0 leaves it out. */
  importanceLayers?: number;
  /** Importance is one over a cosine, which counts as at least this. */
  minCosine?: number;
}

export interface DetectionSettings extends LongTailSettings, ImportanceSettings {}

export interface DkplmSettings extends LinkedSettings, DetectionSettings {
  /** λ: masked LM's share of the loss. Decoding has the rest. */
  mlmWeight: number;
  /** Hide all the tokens of a word together. */
  wholeWord: boolean;
  /** Tokens drawn for the sampled softmax of a pass. */
  negatives: number;
  /** Names and descriptions are cut to this many tokens. */
  descriptionLength: number;
  /** A control: train on the graph's facts with their tails dealt out at random. */
  shuffleGraph: boolean;
}

export const DKPLM_DEFAULTS = {
  ...LONG_TAIL_DEFAULTS,
  // A step is then one pass, which encodes each of its names once.
  batchSize: 16,
  batchTokens: 2048,
  mlmWeight: 0.5,
  wholeWord: false,
  negatives: 512,
  descriptionLength: 32,
  shuffleGraph: false,
};

export function checkDkplmSettings({
  mlmWeight = 0,
  negatives = 1,
  descriptionLength = 3,
}: Partial<DkplmSettings>): void {
  if (!(mlmWeight >= 0 && mlmWeight <= 1))
    throw new KgError('KG_USAGE', `--mlm-weight cannot be ${mlmWeight}`, 'Give a number from 0 to 1');
  if (!(Number.isInteger(negatives) && negatives > 0))
    throw new KgError('KG_USAGE', `--negatives cannot be ${negatives}`, 'Give a whole number above 0');
  if (!(Number.isInteger(descriptionLength) && descriptionLength >= 3))
    throw new KgError(
      'KG_USAGE',
      `--description-length cannot be ${descriptionLength}`,
      'Give a whole number from 3 up',
    );
}
