export type { OpenOptions } from './level/folder';
export { openLevelStore } from './level/level-store';
