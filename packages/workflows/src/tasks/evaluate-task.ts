import { KgError } from 'keplm/core';
import { SafetensorsFile, withDevice } from 'keplm/engine';
import { Predictor, subsetOf } from 'keplm/tasks';
import type { Metrics } from 'keplm/trainer';
import {
  countsOf,
  loadTaskModel,
  openTaskRun,
  prepareAndReport,
  readForRun,
  type ExampleCounts,
  type TaskRunOptions,
} from './task-run';

export interface EvaluateTaskOptions extends TaskRunOptions {
  /** Labelled examples. Without them, the result is the validation that picked the run's model. */
  data?: string;
  /** Score only this many, chosen by `seed`. */
  sample?: number;
  seed?: number;
}

export interface TaskEvaluation {
  task: string;
  metrics: Metrics;
  /** The file that was scored. Absent where the metrics are the run's own validation. */
  data?: string;
  counts?: ExampleCounts;
}

export async function evaluateTask(options: EvaluateTaskOptions): Promise<TaskEvaluation> {
  const { data, sample, seed = 0 } = options;
  const run = await openTaskRun(options.run);
  const { task } = run.settings;
  if (data === undefined) {
    if (sample !== undefined || options.store !== undefined)
      throw new KgError('KG_USAGE', 'There are no examples to score', 'Give them as --data');
    const record = await SafetensorsFile.use(run.path('model'), async ({ metadata }) => JSON.parse(metadata.record));
    return { task, metrics: record.validation };
  }
  const examples = subsetOf(await readForRun(run, data, options, true), sample, seed);
  const model = await loadTaskModel(run, options);
  const ready = await prepareAndReport(model, examples, 'examples', options);
  const metrics = await withDevice(options, (device) => new Predictor(model, device).measure(ready, options));
  return { task, metrics, data, counts: countsOf(ready) };
}
