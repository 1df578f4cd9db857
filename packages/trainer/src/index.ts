export { OPTIMIZER_PREFIX } from './checkpoint';
export { claimMemory, RUNTIME_BYTES } from './memory';
export type { Method, Metrics, PlannedBatch, StagePlace, Stages, SwappedTable, Validation } from './method';
export { withRanks } from './mpi/with-ranks';
export { Run, RUN_FILES, type RunManifest, type RunRequest, type RunTarget } from './run';
export { definedOnly, flagOf, overlaySettings, type Budget, type TrainingSettings } from './settings';
export { train, type TrainingControl, type TrainingResult } from './train';
