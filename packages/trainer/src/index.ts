export { claimMemory, RUNTIME_BYTES } from './memory';
export type { Method, Metrics, PlannedBatch, StagePlace, Stages, Validation } from './method';
export { Run, RUN_FILES, type RunManifest, type RunRequest, type RunTarget } from './run';
export { definedOnly, flagOf, overlaySettings, type Budget, type TrainingSettings } from './settings';
export { train, type TrainingControl, type TrainingResult } from './train';
