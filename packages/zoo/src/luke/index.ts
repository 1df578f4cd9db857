export { LukeBackbone } from './backbone';
export type { LukeBatch, LukeTokens } from './batches';
export { lukeInputs, withEntities, type EntitySequence, type EntityToken, type LukeInputs } from './inputs';
export { isLuke, loadLuke, loadWords, readEntityWeights, readLukeConfig } from './load';
export { lukeMethod } from './method';
export { EntityHead, Luke, type LukeConfig } from './model';
export { saveLuke } from './save';
export { checkLukeSettings, LUKE_DEFAULTS, type LukeSettings } from './settings';
export { EntityVocabulary } from './vocabulary';
