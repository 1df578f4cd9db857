export type { EricaBatch } from './batches';
export { ericaWindows, Exclusions } from './examples';
export { ericaMethod } from './method';
export { checkEricaSettings, ERICA_DEFAULTS, type EricaSettings } from './settings';
