export { ClassifierScores, SequenceClassifier } from './classifier';
export { kgBertMemory, kgBertMethod } from './method';
export { kgBertTexts, loadKgBert, type KgBertScorers } from './model';
export { Sequences } from './sequences';
export { checkKgBertSettings, defaultKgBertSettings, type KgBertSettings, type KgBertTask } from './settings';
