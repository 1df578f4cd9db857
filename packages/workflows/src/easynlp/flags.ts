// EasyNLP's flags, and what they are called here.
import { statSync } from 'node:fs';
import { KgError, notFound } from 'keplm/core';
import { readLines } from 'keplm/ingest';
import type { TaskSettings } from 'keplm/tasks';
import type { TrainingJob } from '../training-job';

/** Named as EasyNLP's flags are, and with its defaults. */
export interface EasyNlpOptions extends Omit<TrainingJob, 'out' | 'checkpointEvery'> {
  /** `train` (the default), `evaluate` or `predict`. */
  mode?: string;
  /** `text_classify` (the default) or `language_modeling`. */
  app_name?: string;
  /** Separated by commas. The first is for training, and the last for all else. */
  tables?: string;
  /** `name:type:length` for each column, separated by commas. */
  input_schema?: string;
  skip_first_line?: boolean;
  first_sequence?: string;
  second_sequence?: string;
  label_name?: string;
  /** Separated by commas, or a file with one on each line. */
  label_enumerate_values?: string;
  checkpoint_dir?: string;
  learning_rate?: number;
  epoch_num?: number;
  random_seed?: number;
  sequence_length?: number;
  micro_batch_size?: number;
  gradient_accumulation_steps?: number;
  save_checkpoint_steps?: number;
  weight_decay?: number;
  warmup_proportion?: number;
  max_grad_norm?: number;
  /** Above 0, a CUDA card is used if there is one. */
  worker_gpu?: number;
  outputs?: string;
  output_schema?: string;
  append_cols?: string;
  /** Leaves a field of `outputs` that begins like a spreadsheet formula as it is. */
  raw?: boolean;
  /** `key=value` items between white space. */
  user_defined_parameters?: string;
}

const PARAMETER_KEYS = ['pretrain_model_name_or_path', 'entity_emb_file', 'rel_emb_file', 'kg_file'] as const;
export type UserParameters = Partial<Record<(typeof PARAMETER_KEYS)[number], string>>;

export function usage(problem: string, remedy: string): never {
  throw new KgError('KG_USAGE', problem, remedy);
}

export function oneOf<Name extends string>(what: string, name: string, known: readonly Name[]): Name {
  const found = known.find((each) => each === name);
  if (found !== undefined) return found;
  const { problem, remedy } = notFound(what, name, [...known], `Use ${known.join(', ')}`);
  return usage(problem, remedy);
}

export function required<Flag extends keyof EasyNlpOptions>(
  options: EasyNlpOptions,
  flag: Flag,
): NonNullable<EasyNlpOptions[Flag]> {
  return options[flag] || usage(`--${flag} is required`, 'See --help');
}

export const listOf = (text = ''): string[] =>
  text
    .split(',')
    .map((item) => item.trim())
    .filter(Boolean);

export function parametersOf({ user_defined_parameters: text = '' }: EasyNlpOptions): UserParameters {
  const items = (text.match(/\S+/g) ?? []).map((item) => {
    const [, key, value] = /^([^=]+)=(.+)$/.exec(item) ?? [];
    if (!key) usage(`--user_defined_parameters holds "${item}"`, 'Write key=value, with no space inside');
    return [oneOf('parameter', key, PARAMETER_KEYS), value];
  });
  return Object.fromEntries(items);
}

export const encoderOf = (options: EasyNlpOptions): string =>
  parametersOf(options).pretrain_model_name_or_path ??
  usage('There is no model to start from', 'Add pretrain_model_name_or_path=NAME to --user_defined_parameters');

/** With one table there is no `valid`, so that a share is held out where EasyNLP would score what it trained on. */
export function tablesOf(options: EasyNlpOptions): { first: string; last: string; valid?: string } {
  const tables = listOf(required(options, 'tables'));
  const [first, last] = [tables[0], tables.at(-1)];
  if (last === undefined || tables.includes('-')) usage('--tables must name files', 'Write train.tsv,dev.tsv');
  return { first, last, valid: tables.length > 1 ? last : undefined };
}

/** The columns' names, in order. */
export const schemaOf = (options: EasyNlpOptions): string[] =>
  listOf(required(options, 'input_schema')).map(
    (item) =>
      /^([^:]+):(str|int|float):\d+$/.exec(item)?.[1] ??
      usage(`--input_schema holds "${item}"`, 'Write name:type:length, with str, int or float as the type'),
  );

export async function labelsOf({ label_enumerate_values: values = '0,1' }: EasyNlpOptions): Promise<string[]> {
  // A long list is too long for a path.
  if (values.includes(',') || !statSync(values, { throwIfNoEntry: false })?.isFile()) return listOf(values);
  const labels: string[] = [];
  for await (const { text } of readLines(values)) if (text.trim()) labels.push(text.trim());
  return labels;
}

type Training = Pick<
  TaskSettings,
  'lr' | 'epochs' | 'seed' | 'maxLength' | 'batchSize' | 'weightDecay' | 'warmup' | 'clipNorm' | 'validateEvery'
>;

/** What both applications pass on to training. */
export async function trainingOf(options: EasyNlpOptions): Promise<Training & TrainingJob> {
  const { resume, overwrite, device, threads, reporter, signal, save_checkpoint_steps: steps } = options;
  const batchSize = (options.micro_batch_size ?? 2) * (options.gradient_accumulation_steps ?? 1);
  const epochs = options.epoch_num ?? 3;
  let rows = 0;
  if (steps) for await (const { text } of readLines(tablesOf(options).first)) if (text.trim()) rows++;
  return {
    ...{ resume, overwrite, device, threads, reporter, signal, batchSize, epochs },
    out: required(options, 'checkpoint_dir'),
    lr: options.learning_rate ?? 5e-5,
    seed: options.random_seed ?? 1234,
    maxLength: options.sequence_length ?? 16,
    weightDecay: options.weight_decay ?? 1e-4,
    warmup: options.warmup_proportion ?? 0.1,
    clipNorm: options.max_grad_norm ?? 1,
    // The last model is always validated.
    validateEvery: steps ? steps / Math.max(1, Math.ceil(rows / batchSize)) : Number.MAX_SAFE_INTEGER,
  };
}

const FLAG_NAMES: Record<string, string> = {
  '--out': '--checkpoint_dir',
  '--lr': '--learning_rate',
  '--seed': '--random_seed',
  '--max-length': '--sequence_length',
  '--batch-size': '--micro_batch_size',
  '--labels': '--label_enumerate_values',
  '--text-column': '--first_sequence',
  '--pair-column': '--second_sequence',
  '--label-column': '--label_name',
  '--header': '--skip_first_line',
  '--encoder': 'pretrain_model_name_or_path',
  '--store': 'kg_file',
  '--entity-vectors': 'entity_emb_file',
  '--relation-vectors': 'rel_emb_file',
};

/** A message of another command, in this one's flags. */
export const inEasyNlpFlags = (message: string): string =>
  message.replace(/(?<=^| )--[a-z-]+\b/g, (flag) => FLAG_NAMES[flag] ?? flag);
