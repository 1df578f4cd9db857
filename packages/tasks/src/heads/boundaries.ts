// Entities as the answers to a query (Li et al., 2020): each word is or is not a start, and is or is not an end.
import * as tf from '@tensorflow/tfjs';
import { KgError, suggest, type TextSpan } from 'keplm/core';
import { crossEntropy, hostTensor, type HostTensor, type Tensors } from 'keplm/engine';
import { weightedSum } from './losses';

/** A word's logits: no start, start, no end, end. */
export const BOUNDARY_LOGITS = 4;

/** A new layer's biases. Few words start or end an entity, and without this the first steps would only learn that. */
export const BOUNDARY_PRIOR = [2, -2, 2, -2];

/** Each is [rows]. Rows that are no word of a sentence have the weight 0. */
export type BoundaryTargets = Record<'starts' | 'ends', HostTensor<Int32Array>> & { weights: HostTensor<Float32Array> };

export const blankBoundaries = (rows: number): BoundaryTargets => ({
  starts: hostTensor(new Int32Array(rows)),
  ends: hostTensor(new Int32Array(rows)),
  weights: hostTensor(new Float32Array(rows)),
});

/** Fills the rows of `words`, which are places in a sentence whose answers are `spans`. */
export function markBoundaries(
  { starts, ends, weights }: BoundaryTargets,
  words: readonly number[],
  spans: readonly TextSpan[],
  rowOf: (at: number) => number,
): void {
  words.forEach((word, at) => {
    const row = rowOf(at);
    starts.data[row] = Number(spans.some(({ start }) => start === word));
    ends.data[row] = Number(spans.some(({ end }) => end - 1 === word));
    weights.data[row] = 1;
  });
}

/** `logits`: [rows, 4]. The softmax is over a word's two classes, never over the words. */
export function boundaryLosses(
  logits: tf.Tensor,
  { starts, ends, weights }: Tensors<BoundaryTargets>,
): Record<'start' | 'end', tf.Tensor> {
  const [startLogits, endLogits] = tf.split(logits, 2, 1);
  return {
    start: weightedSum(crossEntropy(startLogits, starts), weights),
    end: weightedSum(crossEntropy(endLogits, ends), weights),
  };
}

/** For each word of a sentence, the probability that an answer starts there, and that one ends there. */
export class Boundaries {
  readonly starts: Float32Array;
  readonly ends: Float32Array;

  constructor(length: number) {
    [this.starts, this.ends] = [new Float32Array(length), new Float32Array(length)];
  }

  /** Takes the probabilities of `words` from their rows of `logits`. */
  read(logits: Float32Array, words: readonly number[], rowOf: (at: number) => number): this {
    const second = (cell: number): number => 1 / (1 + Math.exp(logits[cell] - logits[cell + 1]));
    words.forEach((word, at) => {
      this.starts[word] = second(BOUNDARY_LOGITS * rowOf(at));
      this.ends[word] = second(BOUNDARY_LOGITS * rowOf(at) + 2);
    });
    return this;
  }

  scoreOf({ start, end }: TextSpan): number {
    return this.starts[start] * this.ends[end - 1];
  }

  /** Each start above the threshold, with the nearest such end at or after it. Two may share an end. */
  spans(threshold = 0.5): TextSpan[] {
    const found: TextSpan[] = [];
    for (let start = this.starts.length - 1, end = 0; start >= 0; start--) {
      if (this.ends[start] > threshold) end = start + 1;
      if (this.starts[start] > threshold && end > 0) found.push({ start, end });
    }
    return found.reverse();
  }
}

const ABBREVIATIONS = new Map([
  ['per', 'person'],
  ['loc', 'location'],
  ['org', 'organization'],
  ['gpe', 'country, state or city'],
  ['fac', 'facility'],
  ['num', 'number'],
  ['misc', 'miscellaneous'],
]);

function usualQuery(name: string): string {
  const words = name.toLowerCase().replace(/[-_]/g, ' ');
  return ABBREVIATIONS.get(words) ?? words;
}

/** The two sides of a flag's `TYPE=VALUE`. `what` names the second in the message. */
export function splitTyped(text: string, flag: string, what: string): [type: string, value: string] {
  const [type, value] = text.split(/=(.*)/s).map((side) => side.trim());
  if (type && value) return [type, value];
  throw new KgError('KG_USAGE', `${flag} cannot be "${text}"`, `Write ${flag} TYPE=${what}`);
}

/** The query of each type: that of its `TYPE=TEXT` among `given`, or else its name in words. */
export function queriesFor(types: readonly string[], given: readonly string[] = [], names = types): string[] {
  const own = new Map(given.map((each) => splitTyped(each, '--query', 'TEXT')));
  for (const type of own.keys()) {
    if (types.includes(type)) continue;
    const [near] = suggest(type, types);
    const remedy = near ? `Did you mean "${near}"?` : `Use one of ${types.join(', ')}`;
    throw new KgError('KG_USAGE', `--query is given for "${type}", which is none of the types`, remedy);
  }
  return types.map((type, at) => own.get(type) ?? usualQuery(names[at]));
}
