import { classMetrics, correlations } from 'keplm/evaluation';
import { excerpt } from 'keplm/ingest';
import { badRecord } from '../files/source';
import { linearHead } from '../heads/linear-head';
import { cellLoss, classLoss } from '../heads/losses';
import { isNumeric, Labels, labelsIn, likeliest, MOSTLY } from '../labels';
import type { Scored, Task, TaskKind, TaskParts } from '../task';
import { readTexts, textItems, type TextExample } from './text-pairs';

/** Spreadsheets in much of Europe write 3,5. */
const withPoint = (label: string): string => label.replace(/^([-+]?\d+),(\d{1,2}|\d{4,})$/, '$1.$2');

function numberOf({ label = '', at }: TextExample): number {
  const value = Number(withPoint(label));
  if (isNumeric(withPoint(label)) && Number.isFinite(value)) return value;
  throw badRecord(
    at,
    `the label ${excerpt(label)} is not a number`,
    'Write one such as 3.5, or train with --no-regression',
  );
}

export function classification(parts: TaskParts): Task<TextExample, number[]> {
  const labels = new Labels(parts.settings.labels);
  const { names } = labels;
  const decide = (scored: Scored[]): ReturnType<typeof likeliest>[] =>
    scored.map(({ items }) => likeliest(names, items[0].outputs));
  return {
    head: linearHead(parts, { outputs: names.length, pooled: true, loss: classLoss((data: number[]) => data) }),
    metric: 'accuracy',
    items: (examples) => textItems(parts.framer, examples, (label, { at }) => labels.indexOf(label, at)),
    decide,
    measure(scored) {
      const decisions = decide(scored);
      const surprise = decisions.reduce(
        (sum, { probabilities }, at) => sum - Math.log(probabilities[scored[at].items[0].data[0]] + Number.MIN_VALUE),
        0,
      );
      const gold = scored.map(({ example }) => example.label!);
      const predicted = decisions.map(({ prediction }) => prediction);
      const positive = names.length === 2 ? names[1] : undefined;
      return { ...classMetrics(gold, predicted, positive), loss: surprise / scored.length };
    },
  };
}

function regression(parts: TaskParts): Task<TextExample, number[]> {
  const { mean, deviation } = parts.settings.targetScale!;
  const valueOf = ({ items }: Scored): number => mean + deviation * items[0].outputs[0];
  return {
    head: linearHead(parts, { outputs: 1, pooled: true, loss: cellLoss('squared', 1, (data: number[]) => data) }),
    metric: 'pearson',
    items: (examples) => textItems(parts.framer, examples, (_, example) => (numberOf(example) - mean) / deviation),
    decide: (scored) => scored.map((each) => ({ prediction: valueOf(each) })),
    measure: (scored) =>
      correlations(
        scored.map(({ example }) => numberOf(example)),
        scored.map(valueOf),
      ),
  };
}

/** One label, or one number, for a text or a pair. */
export const classify: TaskKind<TextExample, number[]> = {
  takes: ['labels', 'regression'],
  read: (source) => readTexts(source),
  survey(examples, given) {
    const pair = examples[0].texts.length > 1;
    const labels = examples.map(({ label = '', at }) => ({ label, at }));
    const numbers = labels
      .map(({ label }) => withPoint(label))
      .filter(isNumeric)
      .map(Number);
    const graded = !given.labels && numbers.length > MOSTLY * labels.length && !numbers.every(Number.isInteger);
    if (!(given.regression ?? graded)) return { pair, regression: false, labels: given.labels ?? labelsIn(labels) };
    const values = examples.map(numberOf);
    const mean = values.reduce((sum, value) => sum + value) / values.length;
    const deviation = Math.sqrt(values.reduce((sum, value) => sum + (value - mean) ** 2, 0) / values.length) || 1;
    return { pair, regression: true, targetScale: { mean, deviation } };
  },
  create: (parts) => (parts.settings.regression ? regression(parts) : classification(parts)),
};
