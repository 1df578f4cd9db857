import { KgError, suggest } from 'keplm/core';
import { excerpt } from 'keplm/ingest';
import { badRecord, type Origin } from './files/source';
import type { Decision } from './task';

const MAX_LABELS = 20_000;
const LABELS_SHOWN = 12;
/** With this share of numbers among the labels, a word is a fault. */
export const MOSTLY = 0.9;

const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
export const isNumeric = (text: string): boolean => NUMBER.test(text.trim());

/** The distinct labels: by value if all are numbers, and otherwise by code unit, so that no locale matters. */
export function sortedLabels(labels: Iterable<string>): string[] {
  const distinct = [...new Set(labels)].sort();
  if (distinct.length > MAX_LABELS) {
    const problem = `The training file has ${distinct.length} different labels, and the limit is ${MAX_LABELS}`;
    throw new KgError('KG_LIMIT', problem, 'Check --label-column');
  }
  return distinct.every(isNumeric) ? distinct.sort((a, b) => Number(a) - Number(b)) : distinct;
}

/** What a label is when its spelling does not count. */
function essenceOf(label: string): string {
  const folded = label.normalize('NFKC').toLowerCase().replace(/\.$/, '');
  return /^\d+\.0+$/.test(folded) ? folded.replace(/\..*/, '') : folded;
}

/** A training file's labels. One that looks like a slip would become a class unnoticed, so it is an error. */
export function labelsIn(found: readonly { label: string; at: Origin }[]): string[] {
  const numeric = found.filter(({ label }) => isNumeric(label)).length > MOSTLY * found.length;
  const spellings = new Map<string, string>();
  const remedy = 'Mend it or, if it is a label of its own, list them all with --labels';
  for (const { label, at } of found) {
    const essence = essenceOf(label);
    const first = spellings.get(essence) ?? label;
    if (first !== label)
      throw badRecord(at, `the label ${excerpt(label)} was earlier written ${excerpt(first)}`, remedy);
    if (numeric && !isNumeric(label))
      throw badRecord(at, `the label ${excerpt(label)} is no number, as the others are`, remedy);
    spellings.set(essence, label);
  }
  return sortedLabels(spellings.values());
}

export class Labels {
  private readonly indexes: Map<string, number>;

  constructor(
    readonly names: readonly string[] = [],
    least = 2,
  ) {
    this.indexes = new Map(names.map((name, index) => [name, index]));
    if (this.indexes.size < names.length) throw new KgError('KG_USAGE', '--labels repeats a label', 'Give each once');
    if (names.length < least) {
      const found = names.length > 0 ? `only the label ${excerpt(names[0])}` : 'no label';
      throw new KgError('KG_BAD_INPUT', `There is ${found} to learn`, 'Check the training file and --label-column');
    }
  }

  indexOf(label: string, at: Origin): number {
    const { names, indexes } = this;
    if (indexes.has(label)) return indexes.get(label)!;
    const [near] = suggest(label, names);
    const known = names.slice(0, LABELS_SHOWN).join(', ') + (names.length > LABELS_SHOWN ? ', …' : '');
    const remedy = near ? `Did you mean ${excerpt(near)}?` : `Use one of ${known}, or train with --labels that list it`;
    throw badRecord(at, `the label ${excerpt(label)} is unknown`, remedy);
  }
}

export function argMax(values: ArrayLike<number>): number {
  let best = 0;
  for (let at = 1; at < values.length; at++) if (values[at] > values[best]) best = at;
  return best;
}

export function softmax(logits: readonly number[]): number[] {
  const top = logits[argMax(logits)];
  const weights = logits.map((logit) => Math.exp(logit - top));
  const sum = weights.reduce((total, weight) => total + weight);
  return weights.map((weight) => weight / sum);
}

export interface LabelDecision extends Required<Pick<Decision, 'probabilities' | 'logits'>> {
  prediction: string;
}

export function likeliest(names: readonly string[], outputs: Iterable<number>): LabelDecision & Decision {
  const logits = [...outputs];
  return { prediction: names[argMax(logits)], probabilities: softmax(logits), logits };
}
