export * from './audit';
export type { OpenOptions } from './level/folder';
export { openLevelStore } from './level/level-store';
export * from './queries';
export { resolveId, resolveOptional, resolveType } from './resolve';
export * from './split';
