export { defaultBiEncoderSettings } from './bi-encoder/defaults';
export { biEncoderMemory } from './bi-encoder/memory';
export { biEncoderMethod, type BiEncoderParts } from './bi-encoder/method';
export { checkBiEncoderSettings, type BiEncoderSettings } from './bi-encoder/settings';
export { TextModel, type TextScorerOptions } from './bi-encoder/trained';
export { EntityTexts, type TextSources } from './entity-texts';
export * from './kg-bert';
