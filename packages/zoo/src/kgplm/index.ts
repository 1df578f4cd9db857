export type { KgplmBatch } from './batches';
export { kgplmMethod } from './method';
export { checkKgplmSettings, KGPLM_DEFAULTS, type KgplmSettings } from './settings';
