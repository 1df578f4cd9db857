import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { KgError, silentReporter, type JobControl } from 'keplm/core';
import type { DeviceOptions } from 'keplm/engine';
import {
  readExamples,
  splitLayout,
  taskKindOf,
  TaskModel,
  type Example,
  type FileLayout,
  type ReadyExamples,
  type TaskSettings,
} from 'keplm/tasks';
import { Run } from 'keplm/trainer';
import { loadBackbone, type BackboneInputs } from './backbones';

export const RUN_KIND = 'finetune';

/** Columns that are not named are looked for as in training, and then by their usual names. */
export interface TaskRunOptions extends FileLayout, BackboneInputs, DeviceOptions {
  /** The folder that `finetune` wrote. */
  run: string;
}

export async function openTaskRun(folder: string): Promise<Run<TaskSettings>> {
  const run = await Run.open<TaskSettings>(folder);
  if (run.manifest.kind !== RUN_KIND)
    throw new KgError(
      'KG_MISMATCH',
      `The run at ${folder} trained ${run.manifest.kind}, not a task`,
      'Give a run of kg finetune',
    );
  if (!existsSync(join(run.path('encoder'), 'config.json')))
    throw new KgError(
      'KG_NOT_FOUND',
      `The run at ${folder} has no validated model yet`,
      'Continue its training with --resume',
    );
  return run;
}

export function readForRun(
  { settings }: Run<TaskSettings>,
  path: string,
  options: FileLayout,
  labelled: boolean,
): Promise<Example[]> {
  return readExamples(taskKindOf(settings), path, { layout: splitLayout(options)[0], settings, labelled });
}

export async function loadTaskModel(
  run: Run<TaskSettings>,
  { store, reporter, signal }: BackboneInputs,
): Promise<TaskModel> {
  const { settings } = run;
  const kind = taskKindOf(settings);
  const seen = kind.seenIn && JSON.parse(await readFile(run.path('seen'), 'utf8'));
  const model = await TaskModel.create(kind, await loadBackbone(run, { store, reporter, signal }), settings, seen);
  await run.loadModel(model.parameters);
  return model;
}

/** Prepares examples, and says how many did not fit. */
export async function prepareAndReport(
  model: TaskModel,
  examples: readonly Example[],
  what: string,
  control: JobControl,
): Promise<ReadyExamples> {
  const { reporter = silentReporter } = control;
  const ready = await model.prepare(examples, control);
  const { cut, windowed } = ready.counts;
  const of = `of ${examples.length} ${what}`;
  if (cut > 0) reporter.message(`${cut} ${of} were cut to ${model.settings.maxLength} tokens.`);
  if (windowed > 0) reporter.message(`${windowed} ${of} are read in several windows.`);
  for (const [note, words] of Object.entries(model.backbone.notes ?? {})) {
    const count = ready.counts[note];
    // That no knowledge arrived is the most telling count of all.
    if (count > 0 || note === 'withKnowledge')
      reporter.message(`${count} ${of} (${((100 * count) / examples.length).toFixed(1)}%) ${words}.`);
  }
  return ready;
}

/** `examples`, and how many of them were `cut`, were `windowed`, or have each of the backbone's notes. K-BERT adds `knowledgeShare`. */
export type ExampleCounts = Record<string, number>;

export const countsOf = ({ examples, counts }: ReadyExamples): ExampleCounts => ({
  examples: examples.length,
  ...counts,
  ...('withKnowledge' in counts && { knowledgeShare: counts.withKnowledge / examples.length }),
});
