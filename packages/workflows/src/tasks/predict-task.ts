import { statSync } from 'node:fs';
import { isAbsolute, relative } from 'node:path';
import { KgError } from 'keplm/core';
import { withDevice } from 'keplm/engine';
import { Predictor, type Decision } from 'keplm/tasks';
import { RUN_FILES } from 'keplm/trainer';
import { writePredictions } from './prediction-file';
import {
  countsOf,
  loadTaskModel,
  openTaskRun,
  prepareAndReport,
  readForRun,
  type ExampleCounts,
  type TaskRunOptions,
} from './task-run';

export interface PredictTaskOptions extends TaskRunOptions {
  /** Examples, with or without labels. */
  data: string;
  /** Also write the predictions here: bare in a `.txt`, `.tsv` or `.csv` file, and otherwise as JSON Lines. */
  out?: string;
  /** For a few-shot run: labelled examples of the relations to choose from. */
  support?: string;
  /** Include what the backbone added to each example. */
  explain?: boolean;
}

export interface TaskPrediction extends Decision {
  /** Where the example starts in its file, and which record it is where lines do not tell. */
  line?: number;
  record?: number;
  id?: string;
  /** Present where part of the text was not read. */
  cut?: true;
  explanation?: unknown[];
}

export interface TaskPredictions {
  task: string;
  /** The order of each prediction's `probabilities` and `logits`. */
  labels?: string[];
  counts: ExampleCounts;
  /** One for each example, in the file's order. */
  predictions: TaskPrediction[];
}

function checkTarget(out: string, { data, support, run }: PredictTaskOptions): void {
  const [target, ...inputs] = [out, data, support ?? data].map((path) => statSync(path, { throwIfNoEntry: false }));
  const inRun = relative(run, out);
  const isInput = target && inputs.some((input) => input?.ino === target.ino && input.dev === target.dev);
  if (
    isInput ||
    target?.isFile() === false ||
    (!isAbsolute(inRun) && Object.values<string>(RUN_FILES).includes(inRun.split(/[/\\]/)[0]))
  )
    throw new KgError('KG_USAGE', `--out ${out} is an input, part of the run, or no ordinary file`, 'Give a new file');
}

export async function predictTask(options: PredictTaskOptions): Promise<TaskPredictions> {
  const { data, out, explain } = options;
  const run = await openTaskRun(options.run);
  const { task, labels, ways } = run.settings;
  if (out !== undefined) checkTarget(out, options);
  if ((ways === undefined) !== (options.support === undefined)) {
    throw ways === undefined
      ? new KgError('KG_USAGE', '--support is for few-shot runs', 'Leave it out')
      : new KgError('KG_USAGE', 'A few-shot run knows no relations of its own', 'Give examples of each with --support');
  }
  const examples = await readForRun(run, data, options, false);
  const support = options.support === undefined ? undefined : await readForRun(run, options.support, options, true);
  const model = await loadTaskModel(run, options);
  const ready = await prepareAndReport(model, examples, 'examples', options);
  const decisions = await withDevice(options, (device) => new Predictor(model, device).decide(ready, options, support));
  const predictions = examples.map(({ at: { line, record }, id }, index): TaskPrediction => {
    const items = ready.items[index];
    const explanation = explain
      ? items.flatMap(({ sequences }) => sequences.flatMap((each) => each.explanation ?? []))
      : undefined;
    return { line, record, id, ...decisions[index], cut: items.some(({ cut }) => cut) || undefined, explanation };
  });
  if (out !== undefined) await writePredictions(predictions, out);
  return { task, labels, counts: countsOf(ready), predictions };
}
