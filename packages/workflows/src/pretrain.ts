import { KgError } from 'keplm/core';
import { lazy } from './lazy';

const JOBS = {
  mlm: lazy(async () => (await import('./pretrain-mlm')).pretrainMlm),
  kepler: lazy(async () => (await import('./pretrain-kepler')).pretrainKepler),
  contrastive: lazy(async () => (await import('./pretrain-kepler')).pretrainContrastive),
  'kg-bert': lazy(async () => (await import('./kg-bert/pretrain')).pretrainKgBert),
  dkplm: lazy(async () => (await import('./dkplm/pretrain')).pretrainDkplm),
  'k-adapter': lazy(async () => (await import('./k-adapter/pretrain')).pretrainKAdapter),
  luke: lazy(async () => (await import('./luke/pretrain')).pretrainLuke),
  erica: lazy(async () => (await import('./erica/pretrain')).pretrainErica),
  cofee: lazy(async () => (await import('./cofee/pretrain')).pretrainCofee),
  'entity-bert': lazy(async () => (await import('./entity-bert/pretrain')).pretrainEntityBert),
  spe: lazy(async () => (await import('./spe/pretrain')).pretrainSpe),
  kgplm: lazy(async () => (await import('./kgplm/pretrain')).pretrainKgplm),
};

export type PretrainMethod = keyof typeof JOBS;
type OptionsOf<Method extends PretrainMethod> = Parameters<(typeof JOBS)[Method]>[0];

/** Each method has options and a result of its own. */
export type PretrainOptions<Method extends PretrainMethod = PretrainMethod> = { method: Method } & OptionsOf<Method>;
export type PretrainResult<Method extends PretrainMethod = PretrainMethod> = Awaited<ReturnType<(typeof JOBS)[Method]>>;

/** Trains an encoder by one of the pretraining methods. */
export async function pretrain<Method extends PretrainMethod>({
  method,
  ...options
}: PretrainOptions<Method>): Promise<PretrainResult<Method>> {
  if (!Object.hasOwn(JOBS, method))
    throw new KgError(
      'KG_USAGE',
      `There is no pretraining method "${method}"`,
      `Choose ${Object.keys(JOBS).join(', ')}`,
    );
  // TypeScript cannot see that the job and its options belong to one method.
  return (await JOBS[method](options as never)) as PretrainResult<Method>;
}
