export * from './audit';
export * from './copy';
export { isStoreFolder, type OpenOptions } from './level/folder';
export { openLevelStore, revisionOf } from './level/level-store';
export * from './queries';
export { resolveId, resolveOptional, resolveType } from './resolve';
export * from './split';

// For other back ends.
export { groupRows, toRows } from './adjacency';
export type { DictionaryName } from './level/dictionary';
export { bestMatch } from './level/search';
export { ROLES } from './level/stored-graph';
export { checkColumnSize } from './level/stored-texts';
export { PairIndex } from './pair-index';
export * from './staged-graph';
