import { rm } from 'node:fs/promises';
import { KgError, onLeader } from 'keplm/core';
import {
  SafetensorsFile,
  writeSafetensors,
  type Feeds,
  type Optimizer,
  type StoredTensor,
  type StreamedTensor,
} from 'keplm/engine';
import type { Method, Metrics } from './method';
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

/** What of a method is saved. */
type Saved = Pick<Method<Feeds>, 'parameters' | 'stages' | 'table'>;
type NamedTensor = [string, StoredTensor | StreamedTensor];

function modelTensors({ parameters, table }: Saved, step: number): NamedTensor[] {
  const broken = parameters.find((parameter) => !parameter.isFinite());
  if (broken) throw diverged(`The parameter "${broken.name}"`, step);
  const held = parameters.map((parameter): NamedTensor => [parameter.name, parameter]);
  return table ? [[table.window.name, table.values()], ...held] : held;
}

/** The optimiser's state, less that of a swapped table's window. */
function heldStates({ table }: Saved, optimizer: Optimizer): [string, Float32Array][] {
  const swapped = table?.states();
  return [...optimizer.state].filter(([name]) => !swapped?.has(name));
}

export const OPTIMIZER_PREFIX = 'optimizer/';
const STAGES = 'stages/';

export async function saveCheckpoint(
  run: Run,
  method: Saved,
  optimizer: Optimizer,
  state: TrainingState,
): Promise<void> {
  const under = (prefix: string, arrays: [string, Float32Array | Int32Array][]): NamedTensor[] =>
    arrays.map(([name, data]) => [prefix + name, { data, shape: [data.length] }]);
  await method.table?.flush();
  const tensors = [
    ...modelTensors(method, state.step),
    ...Array.from(method.table?.states() ?? [], ([name, tensor]): NamedTensor => [OPTIMIZER_PREFIX + name, tensor]),
    ...under(OPTIMIZER_PREFIX, heldStates(method, optimizer)),
    ...under(STAGES, Object.entries(method.stages?.state ?? {})),
  ];
  const metadata = { run: JSON.stringify(run.manifest), state: JSON.stringify(state) };
  await writeSafetensors(run.path('checkpoint'), tensors, metadata);
}

export function loadCheckpoint(run: Run, method: Saved, optimizer: Optimizer): Promise<TrainingState> {
  const { parameters, stages } = method;
  return SafetensorsFile.use(run.path('checkpoint'), async (file) => {
    for (const { name, data } of parameters) await file.readInto(name, data);
    for (const [name, data] of heldStates(method, optimizer)) await file.readInto(OPTIMIZER_PREFIX + name, data);
    for (const name of Object.keys(stages?.state ?? {}))
      stages!.state[name] = await file.read(STAGES + name, Int32Array);
    return JSON.parse(file.metadata.state);
  });
}

export async function saveModel(run: Run, method: Saved, record: ModelRecord): Promise<void> {
  await method.table?.flush();
  const tensors = modelTensors(method, record.step);
  await onLeader(() => rm(run.path('cache'), { recursive: true, force: true }));
  await writeSafetensors(run.path('model'), tensors, { record: JSON.stringify(record) });
}

export function readModelRecord(run: Run): Promise<ModelRecord> {
  return SafetensorsFile.use(run.path('model'), async ({ metadata }) => JSON.parse(metadata.record));
}
