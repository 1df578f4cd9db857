import { lazy } from '../lazy';

export type { EnsembleSummary } from '../evaluate-run';
export type { EntityPart, NamedParts, TripleParts } from '../triple-parts';
export type { ClassificationEvaluation, Judgement, JudgeOptions, RelationEvaluation, TripleTaskOptions } from './tasks';
export const taskOfRun = lazy(async () => (await import('./tasks')).taskOfRun);
export const evaluateClassification = lazy(async () => (await import('./tasks')).evaluateClassification);
export const evaluateRelationPrediction = lazy(async () => (await import('./tasks')).evaluateRelationPrediction);
export const judgeTriples = lazy(async () => (await import('./tasks')).judgeTriples);
