export type { DkplmBatch, EncodedTokens } from './batches';
export { detectMentions } from './detect';
export { FactSource, type MentionFact } from './facts';
export type { KnowledgeForm, Targets as DecodingTargets } from './form';
export { graphForm } from './graph-form';
export { SemanticImportance } from './importance';
export { dkplmMethod } from './method';
export { checkDkplmSettings, DKPLM_DEFAULTS, type DetectionSettings, type DkplmSettings } from './settings';
export { vectorForm, type VectorFiles } from './vector-form';
