import { lazy } from '../lazy';

export type { KBertOptions } from '../k-bert/backbone';
export type { FinetuneOptions, FinetuneResult } from './finetune';
export const finetune = lazy(async () => (await import('./finetune')).finetune);
export type { EvaluateTaskOptions, TaskEvaluation } from './evaluate-task';
export const evaluateTask = lazy(async () => (await import('./evaluate-task')).evaluateTask);
export type { PredictTaskOptions, TaskPrediction, TaskPredictions } from './predict-task';
export const predictTask = lazy(async () => (await import('./predict-task')).predictTask);
