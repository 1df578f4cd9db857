import { KgError } from 'keplm/core';
import { flagOf } from 'keplm/trainer';

export interface MatchSettings {
  /** Paths kept after each round of the search. */
  beam: number;
  /** θ: the least matching degree of a candidate. */
  threshold: number;
  /** Divide a path's degree by its steps, since a sum favours long paths. */
  perStep: boolean;
  /** Weigh a step by how much the present unit attends to the next, and not the other way round. */
  transpose: boolean;
}

export interface MamaSettings extends MatchSettings {
  /** m: the distinct pairs that a phrase must join. By default one for each 1,000 sentences searched, up to 10. */
  minPairs?: number;
}

export const MAMA_DEFAULTS: MatchSettings = { beam: 6, threshold: 0.005, perStep: false, transpose: false };

/** The paper's 10 would leave nothing of a short text. */
export const usualMinPairs = (sentences: number): number => Math.min(10, Math.max(1, Math.ceil(sentences / 1000)));

/** A wider beam takes minutes over one long sentence. */
const WIDEST_BEAM = 100;

export function checkMamaSettings({ beam, threshold, minPairs = 1 }: MamaSettings): void {
  const refuse = (name: string, value: number, expected: string): never => {
    throw new KgError('KG_USAGE', `${flagOf(name)} cannot be ${value}`, `Give ${expected}`);
  };
  if (!(Number.isInteger(beam) && beam > 0 && beam <= WIDEST_BEAM))
    refuse('beam', beam, `a whole number from 1 to ${WIDEST_BEAM}`);
  if (!(threshold >= 0)) refuse('threshold', threshold, 'a number, 0 or above');
  if (!(Number.isInteger(minPairs) && minPairs > 0)) refuse('minPairs', minPairs, 'a whole number above 0');
}
