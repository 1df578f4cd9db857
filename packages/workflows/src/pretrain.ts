import { KgError } from 'keplm/core';
import { pretrainKepler, type KeplerOptions, type KeplerResult } from './pretrain-kepler';

export interface PretrainOptions extends KeplerOptions {
  /** `kepler`. */
  method: string;
}

export type PretrainResult = KeplerResult;

const METHODS = new Map([['kepler', pretrainKepler]]);

/** Trains an encoder by one of the pretraining methods. The run holds the result as a Hugging Face folder. */
export function pretrain({ method, ...options }: PretrainOptions): Promise<PretrainResult> {
  const job = METHODS.get(method.toLowerCase());
  if (!job)
    throw new KgError(
      'KG_USAGE',
      `There is no pretraining method "${method}"`,
      `Choose ${[...METHODS.keys()].join(', ')}`,
    );
  return job(options);
}
