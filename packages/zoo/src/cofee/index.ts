export { Cofee, type CofeeParts } from './method';
export type { CofeeBatch } from './model';
export { mentioningSentences, type TypeOf } from './sentences';
export { checkCofeeSettings, COFEE_DEFAULTS, type CofeeSettings } from './settings';
