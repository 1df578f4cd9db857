import { rm } from 'node:fs/promises';
import { KgError } from 'keplm/core';
import { SafetensorsFile, writeSafetensors, type Optimizer, type Parameter, type StoredTensor } from 'keplm/engine';
import type { Metrics, Stages } from './method';
import type { Run } from './run';

/** Where training stands. Random sources are derived from the seed and these counts, so they need no saving. */
export interface TrainingState {
  step: number;
  examples: number;
  /** Epochs finished, and batches done of the next. */
  epoch: number;
  batch: number;
  trainSeconds: number;
  /** Validation and saving included: what a time budget is spent on. */
  elapsedSeconds: number;
  /** How long the latest validation took, which a time budget keeps in hand. */
  validationSeconds: number;
  /** How many examples had been seen by then; -1 before the first. */
  validatedAt: number;
  bestScore?: number;
  /** Validations since the best. */
  stale: number;
  /** The length of the metrics log, which a resumed run cuts it back to. */
  logBytes: number;
  /** For a method with stages: which this is, the steps before it, the epoch last prepared, and the metrics so far. */
  stage?: { index: number; firstStep: number; preparedEpoch: number; metrics: Metrics };
}

export const initialState = (): TrainingState => ({
  step: 0,
  examples: 0,
  epoch: 0,
  batch: 0,
  trainSeconds: 0,
  elapsedSeconds: 0,
  validationSeconds: 0,
  validatedAt: -1,
  stale: 0,
  logBytes: 0,
});

/** What `model.safetensors` says of itself. */
export interface ModelRecord {
  step: number;
  validation: Metrics;
}

export function diverged(what: string, step: number): KgError {
  return new KgError(
    'KG_NOT_FINITE',
    `${what} stopped being finite at step ${step}; the last good checkpoint is kept`,
    'Train again with a lower --lr',
  );
}

function finiteTensors(parameters: readonly Parameter[], step: number): [string, StoredTensor][] {
  const broken = parameters.find((parameter) => !parameter.isFinite());
  if (broken) throw diverged(`The parameter "${broken.name}"`, step);
  return parameters.map((parameter) => [parameter.name, parameter]);
}

function stateTensors(optimizer: Optimizer): [string, StoredTensor][] {
  return Array.from(optimizer.state, ([name, data]) => [`optimizer/${name}`, { data, shape: [data.length] }]);
}

const STAGES = 'stages/';

export async function saveCheckpoint(
  run: Run,
  parameters: readonly Parameter[],
  optimizer: Optimizer,
  state: TrainingState,
  stages?: Stages,
): Promise<void> {
  const staged = Object.entries(stages?.state ?? {}).map(([name, data]): [string, StoredTensor] => [
    STAGES + name,
    { data, shape: [data.length] },
  ]);
  const metadata = { run: JSON.stringify(run.manifest), state: JSON.stringify(state) };
  await writeSafetensors(
    run.path('checkpoint'),
    [...finiteTensors(parameters, state.step), ...stateTensors(optimizer), ...staged],
    metadata,
  );
}

export function loadCheckpoint(
  run: Run,
  parameters: readonly Parameter[],
  optimizer: Optimizer,
  stages?: Stages,
): Promise<TrainingState> {
  return SafetensorsFile.use(run.path('checkpoint'), async (file) => {
    for (const { name, data } of parameters) await file.readInto(name, data);
    for (const [name, { data }] of stateTensors(optimizer)) await file.readInto(name, data);
    for (const name of Object.keys(stages?.state ?? {}))
      stages!.state[name] = await file.read(STAGES + name, Int32Array);
    return JSON.parse(file.metadata.state);
  });
}

export async function saveModel(run: Run, parameters: readonly Parameter[], record: ModelRecord): Promise<void> {
  const tensors = finiteTensors(parameters, record.step);
  await rm(run.path('cache'), { recursive: true, force: true });
  await writeSafetensors(run.path('model'), tensors, { record: JSON.stringify(record) });
}

export function readModelRecord(run: Run): Promise<ModelRecord> {
  return SafetensorsFile.use(run.path('model'), async ({ metadata }) => JSON.parse(metadata.record));
}
