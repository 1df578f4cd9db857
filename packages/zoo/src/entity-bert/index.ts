export { EntityAttention, ENTITY_BERT, ENTITY_WIDTH } from './attention';
export { EntityBertBackbone } from './backbone';
export type { EntityBertBatch } from './batches';
export { readEntityAttention, saveEntityAttention } from './files';
export { Lexicon } from './lexicon';
export { entityBertMethod } from './method';
