import { KgError } from 'keplm/core';
import { usualLearningRate, type Encoder } from 'keplm/encoder';
import type { TrainingSettings } from 'keplm/trainer';

export const KG_BERT_TASKS = ['link', 'classify', 'relation'] as const;
export type KgBertTask = (typeof KG_BERT_TASKS)[number];

export interface KgBertSettings extends TrainingSettings {
  task: KgBertTask;
  /** What is read of an entity: its description where it has one, or its name alone. */
  text: 'description' | 'name';
  /** Tokens of a whole triple, the special ones included. */
  maxLength: number;
  /** Corrupted triples for each fact. */
  negatives: number;
  /** In the encoder and before the output layer. */
  dropout: number;
}

const USUAL_MAX_LENGTH = 64;
/** Four special tokens, and one of each text. */
const SHORTEST_LENGTH = 7;
const NEGATIVES: Record<KgBertTask, number> = { link: 5, classify: 1, relation: 0 };

export function defaultKgBertSettings(
  encoder: Encoder,
  { task = 'link', maxLength }: Partial<KgBertSettings>,
): KgBertSettings {
  return {
    task,
    text: 'description',
    maxLength: encoder.maxLength(maxLength, USUAL_MAX_LENGTH),
    negatives: NEGATIVES[task],
    dropout: 0,
    seed: 0,
    batchSize: 32,
    lr: usualLearningRate(encoder.bert.config.hidden_size),
    schedule: 'linear',
    warmup: 0.1,
    epochs: 3,
    validateEvery: 1,
    patience: 0,
  };
}

export function checkKgBertSettings({ task, text, maxLength, negatives, dropout }: KgBertSettings): void {
  const refuse = (problem: string, remedy: string): never => {
    throw new KgError('KG_USAGE', problem, remedy);
  };
  if (!KG_BERT_TASKS.includes(task)) refuse(`KG-BERT has no task "${task}"`, `Choose ${KG_BERT_TASKS.join(', ')}`);
  if (!['description', 'name'].includes(text)) refuse(`--text cannot be "${text}"`, 'Choose description or name');
  if (maxLength < SHORTEST_LENGTH)
    refuse(`A triple does not fit in ${maxLength} tokens`, `Give a --max-length of ${SHORTEST_LENGTH} or more`);
  if (task === 'relation' && negatives > 0) refuse('Relation prediction has no negatives', 'Leave out --negatives');
  if (task !== 'relation' && !(Number.isInteger(negatives) && negatives > 0))
    refuse(`--negatives cannot be ${negatives}`, 'Give a whole number above 0');
  if (dropout >= 1) refuse(`--dropout cannot be ${dropout}`, 'Give a number below 1');
}
