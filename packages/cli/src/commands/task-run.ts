// `kg eval` and `kg predict` for the runs of `kg finetune`.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Command, OptionValues } from 'commander';
import { KgError } from 'keplm/core';
import { evaluateTask, predictTask } from 'keplm/workflows';
import { terminalReporter } from '../job';
import { print, printable, table } from '../output';

const COLUMNS = {
  text: 'the text, the first of a pair, or the passage',
  pair: 'the second text of a pair',
  question: 'the question, in choice and qa',
  label: 'the label, the tags or the answer',
  group: "each row's document, or in rank its question id",
};
const SHARED = ['data', 'store', 'device', 'threads', 'encoding', 'header', 'choiceColumns'];

/** Whether `kg finetune` wrote the folder. Whatever is wrong with one that is no run is for its opener to say. */
export const isTaskRun = (folder: string): Promise<boolean> =>
  readFile(join(folder, 'run.json'), 'utf8')
    .then((text) => JSON.parse(text).kind === 'finetune')
    .catch(() => false);

/** The flags that say how a task's file is laid out. */
export function withLayoutOptions(command: Command): Command {
  for (const [name, role] of Object.entries(COLUMNS))
    command.option(`--${name}-column <column>`, `${role}: a name, or a position from 1`);
  command
    .option('--choice-columns <columns>', 'the choices, separated by commas')
    .option('--header', "the task file's first row names the columns (default: if it holds a known name)")
    .option('--no-header', 'its first row is an example');
  const hasEncoding = command.options.some((option) => option.name() === 'encoding');
  return hasEncoding ? command : command.option('--encoding <name>', 'of the task file (default: utf-8)');
}

export const withTaskEvalOptions = withLayoutOptions;

export const withTaskPredictOptions = (command: Command): Command =>
  withLayoutOptions(command)
    .option('--out <file>', 'for a task: write JSON Lines here, or bare predictions to a .txt, .tsv or .csv file')
    .option('--support <file>', 'for a few-shot run: labelled examples of the relations to choose from')
    .option('--explain', 'for a K-BERT run: add the facts that each example was given; --store names another graph');

/** The command's flags, none of which may be one for link prediction. */
function taskFlags(command: Command, own: string[]): OptionValues {
  const taken = [...SHARED, ...Object.keys(COLUMNS).map((name) => `${name}Column`), ...own];
  const foreign = command.options.find(
    (option) =>
      command.getOptionValueSource(option.attributeName()) === 'cli' && !taken.includes(option.attributeName()),
  );
  if (foreign)
    throw new KgError(
      'KG_USAGE',
      `${foreign.long} does not apply to a run of kg finetune`,
      'Give its examples as --data',
    );
  return { ...command.opts(), reporter: terminalReporter };
}

export async function evalTaskRun(run: string, command: Command): Promise<void> {
  const { metrics, ...rest } = await evaluateTask({ ...taskFlags(command, ['sample', 'seed']), run });
  const { data, counts } = rest;
  if (data === undefined)
    terminalReporter.message(
      "These are the validation scores that picked the run's model. Give --data to score a file.",
    );
  print(command, { ...metrics, ...rest, split: data === undefined ? 'valid' : undefined }, () =>
    table(
      ['', ...Object.keys(metrics)],
      [[counts ? `${counts.examples} examples` : 'validation', ...Object.values(metrics)]],
    ),
  );
}

export async function predictTaskRun(run: string, command: Command): Promise<void> {
  const flags = taskFlags(command, ['out', 'support', 'explain']);
  const { data, out } = flags;
  if (data === undefined) throw new KgError('KG_USAGE', 'There is nothing to label', 'Give the examples as --data');
  const { predictions, ...summary } = await predictTask({ ...flags, data, run });
  if (out === undefined)
    print(command, predictions, () => predictions.map((each) => printable(JSON.stringify(each))).join('\n'));
  else print(command, { ...summary, out }, () => `Wrote ${predictions.length} predictions to ${out}.`);
}
