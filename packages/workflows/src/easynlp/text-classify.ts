import { randomUUID } from 'node:crypto';
import { mkdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { InputError } from 'keplm/core';
import { writeAtomically } from 'keplm/engine';
import { asSpreadsheetText, readLines } from 'keplm/ingest';
import type { FileLayout } from 'keplm/tasks';
import type { Metrics } from 'keplm/trainer';
import { evaluateTask } from '../tasks/evaluate-task';
import { finetune, type FinetuneResult } from '../tasks/finetune';
import { checkTarget, predictTask, type TaskPrediction } from '../tasks/predict-task';
import { openTaskRun, type TaskRunOptions } from '../tasks/task-run';
import {
  encoderOf,
  labelsOf,
  listOf,
  oneOf,
  parametersOf,
  required,
  schemaOf,
  tablesOf,
  trainingOf,
  usage,
  type EasyNlpOptions,
} from './flags';
import { pythonFloat, pythonFloat32, pythonString } from './python-text';

export interface Evaluated {
  metrics: Metrics;
  labels: string[];
  examples: number;
  seconds: number;
}

export interface Predicted {
  out: string;
  examples: number;
}

const RESULT_COLUMNS = ['predictions', 'probabilities', 'logits', 'output', 'id'] as const;

function layoutOf(options: EasyNlpOptions, labelled: boolean): FileLayout {
  const schema = schemaOf(options);
  const position = (name: string): string => String(1 + schema.indexOf(oneOf('column', name, schema)));
  return {
    header: options.skip_first_line ?? false,
    textColumn: position(required(options, 'first_sequence')),
    pairColumn: options.second_sequence ? position(options.second_sequence) : undefined,
    labelColumn: labelled ? position(required(options, 'label_name')) : undefined,
  };
}

export async function trainClassifier(options: EasyNlpOptions): Promise<FinetuneResult> {
  const { first: train, valid } = tablesOf(options);
  const { kg_file: store } = parametersOf(options);
  const labels = await labelsOf(options);
  const result = await finetune({
    ...layoutOf(options, true),
    ...(await trainingOf(options)),
    ...{ task: 'classify', train, valid, labels, pair: Boolean(options.second_sequence), headRate: 1 },
    encoder: encoderOf(options),
    backbone: store === undefined ? undefined : { kind: 'k-bert', store },
  });
  const mapping = Object.fromEntries(labels.map((label, index) => [label, index]));
  await writeAtomically(join(result.run, 'label_mapping.json'), [`${JSON.stringify(mapping)}\n`]);
  return result;
}

/** The labels and the length are the checkpoint's, whatever the flags say. */
async function runOptionsOf(
  options: EasyNlpOptions,
  labelled: boolean,
): Promise<TaskRunOptions & { data: string; labels: string[] }> {
  const { device, threads, reporter, signal } = options;
  const [layout, run] = [layoutOf(options, labelled), required(options, 'checkpoint_dir')];
  const { task, labels, pair } = (await openTaskRun(run)).settings;
  if (task !== 'classify' || !labels) usage(`The run at ${run} is no classifier`, 'Use kg eval or kg predict');
  if (Boolean(pair) !== Boolean(layout.pairColumn))
    usage(`The run at ${run} reads ${pair ? 'pairs' : 'single texts'}`, 'Give --second_sequence as in training');
  const [data, store] = [tablesOf(options).last, parametersOf(options).kg_file];
  return { ...layout, run, data, labels, store, device, threads, reporter, signal };
}

export async function evaluateClassifier(options: EasyNlpOptions): Promise<Evaluated> {
  const { labels, ...request } = await runOptionsOf(options, true);
  const started = performance.now();
  const { metrics, counts } = await evaluateTask(request);
  return { metrics, labels, examples: counts!.examples, seconds: (performance.now() - started) / 1000 };
}

function resultsOf(
  { prediction, probabilities = [], logits = [] }: TaskPrediction,
  labels: string[],
  id: string = randomUUID(),
): Record<(typeof RESULT_COLUMNS)[number], string> {
  const asDouble = (value: number): string => pythonFloat(Math.fround(value));
  const classes = [...labels.keys()]
    .sort((a, b) => logits[b] - logits[a])
    .map(
      (at) =>
        `{'pred': ${pythonString(labels[at])}, 'prob': ${asDouble(probabilities[at])}, 'logit': ${asDouble(logits[at])}}`,
    );
  return {
    predictions: String(prediction),
    probabilities: probabilities.map(pythonFloat32).join(','),
    logits: logits.map(pythonFloat32).join(','),
    output: `[${classes.join(', ')}]`,
    id,
  };
}

export async function predictClasses(options: EasyNlpOptions): Promise<Predicted> {
  const [out, schema] = [required(options, 'outputs'), schemaOf(options)];
  const results = listOf(options.output_schema).map((name) => oneOf('output column', name, RESULT_COLUMNS));
  const appended = listOf(options.append_cols).map((name) => schema.indexOf(oneOf('column', name, schema)));
  if (results.length === 0) usage('There is nothing to write', 'Give --output_schema=predictions, or more columns');
  const { labels, ...request } = await runOptionsOf(options, false);
  await checkTarget(out, request, '--outputs');

  const file = request.data;
  const rows = new Map<number | undefined, string[]>();
  for await (const { text, line } of readLines(file)) {
    const cells = text.split('\t');
    if (text.trim() && appended.some((column) => column >= cells.length)) {
      const problem = `expected ${schema.length} tab-separated fields, found ${cells.length}`;
      throw new InputError({ file, line }, problem, 'Complete the row, or shorten --append_cols');
    }
    rows.set(line, cells);
  }
  const { predictions } = await predictTask(request);
  const asCell = options.raw ? String : asSpreadsheetText;
  const lines = predictions.map((prediction) => {
    const cells = rows.get(prediction.line)!;
    const fields = resultsOf(prediction, labels, cells[schema.indexOf('id')]);
    [fields.predictions, fields.id] = [asCell(fields.predictions), asCell(fields.id)];
    return `${[...results.map((name) => fields[name]), ...appended.map((column) => asCell(cells[column]))].join('\t')}\n`;
  });
  await mkdir(dirname(out), { recursive: true });
  await writeAtomically(out, lines);
  return { out, examples: lines.length };
}
