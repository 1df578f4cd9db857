import { KgError } from 'keplm/core';
import { flagOf } from 'keplm/trainer';
import { pretrainKepler, type KeplerOptions, type KeplerResult } from './pretrain-kepler';
import { pretrainMlm, type MlmOptions, type MlmResult } from './pretrain-mlm';

export type PretrainOptions = KeplerOptions &
  MlmOptions & {
    /** `mlm` or `kepler`. */
    method: string;
  };

export type PretrainResult = MlmResult | KeplerResult;

interface PretrainingMethod {
  job(options: Omit<PretrainOptions, 'method'>): Promise<PretrainResult>;
  /** The options that only this method takes. */
  own: (keyof Omit<PretrainOptions, 'method'>)[];
}

const METHODS = new Map<string, PretrainingMethod>([
  ['mlm', { job: pretrainMlm, own: ['valid', 'wholeWord', 'weightDecay', 'clipNorm'] }],
  ['kepler', { job: pretrainKepler, own: ['score', 'pool', 'temperature', 'mlmShare', 'mlmWeight'] }],
]);

/** Trains an encoder by one of the pretraining methods. The run holds the result as a Hugging Face folder. */
export function pretrain({ method, ...options }: PretrainOptions): Promise<PretrainResult> {
  const chosen = METHODS.get(method.toLowerCase());
  if (!chosen)
    throw new KgError(
      'KG_USAGE',
      `There is no pretraining method "${method}"`,
      `Choose ${[...METHODS.keys()].join(', ')}`,
    );
  for (const [name, { own }] of METHODS) {
    const foreign = own.find((option) => options[option] !== undefined && !chosen.own.includes(option));
    if (foreign)
      throw new KgError('KG_USAGE', `${flagOf(foreign)} is an option of ${name}, not of ${method}`, 'Leave it out');
  }
  return chosen.job(options);
}
