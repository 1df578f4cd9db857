export { kgBertMemory, kgBertMethod } from './method';
export { kgBertTexts, loadKgBert, type KgBertScorers } from './model';
export { checkKgBertSettings, defaultKgBertSettings, type KgBertSettings, type KgBertTask } from './settings';
