import { statSync } from 'node:fs';
import { isAbsolute, relative } from 'node:path';
import { KgError } from 'keplm/core';
import { withDevice } from 'keplm/engine';
import { Predictor, type Decision, type Sequence } from 'keplm/tasks';
import { RUN_FILES } from 'keplm/trainer';
import { isBare, writePredictions } from './prediction-file';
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

/** Refuses an output that would replace an input. `flag` is what named it. */
export async function checkTarget(out: string, options: PredictTaskOptions, flag = '--out'): Promise<void> {
  const { data, support, run } = options;
  const store = options.store ?? (await openTaskRun(run)).settings.backbone.store;
  const paths = [out, data, support ?? data, store ?? data];
  const [target, ...inputs] = paths.map((path) => statSync(path, { throwIfNoEntry: false }));
  const inRun = relative(run, out);
  const isInput = target && inputs.some((input) => input?.ino === target.ino && input.dev === target.dev);
  if (
    isInput ||
    target?.isFile() === false ||
    (!isAbsolute(inRun) && Object.values<string>(RUN_FILES).includes(inRun.split(/[/\\]/)[0]))
  )
    throw new KgError(
      'KG_USAGE',
      `${flag} ${out} is an input, part of the run, or no ordinary file`,
      'Give a new file',
    );
}

/** Overlapping windows repeat each other's entries. */
function explanationOf(sequences: Sequence[]): unknown[] {
  const entries = sequences.flatMap(({ explanation = [] }) => explanation);
  return [...new Map(entries.map((entry) => [JSON.stringify(entry), entry])).values()];
}

export async function predictTask(options: PredictTaskOptions): Promise<TaskPredictions> {
  const { data, out, explain } = options;
  const run = await openTaskRun(options.run);
  const { task, labels, ways, backbone } = run.settings;
  if (out !== undefined) await checkTarget(out, options);
  if (explain && backbone.kind !== 'k-bert')
    throw new KgError('KG_USAGE', 'This run injects no facts that --explain could show', 'Train it with --k-bert');
  if (explain && out !== undefined && isBare(out))
    throw new KgError('KG_USAGE', `${out} would hold bare predictions`, 'With --explain, write a .jsonl file');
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
    const explanation = explain ? explanationOf(items.flatMap(({ sequences }) => sequences)) : undefined;
    return { line, record, id, ...decisions[index], cut: items.some(({ cut }) => cut) || undefined, explanation };
  });
  if (out !== undefined) await writePredictions(predictions, out);
  return { task, labels, counts: countsOf(ready), predictions };
}
