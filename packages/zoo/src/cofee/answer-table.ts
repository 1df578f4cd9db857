// The answers of many sentences in one array of whole numbers, as a checkpoint holds them: first where each sentence's
// begin and where the last end, then four numbers for each answer.
import { withRoom } from 'keplm/corpus';
import type { Answer } from './sentences';

const FIELDS = 4;
const NO_CLUSTER = -1;

export class AnswerTableWriter {
  private values: Int32Array;
  private written = 0;

  constructor(private readonly sentences: number) {
    this.values = new Int32Array(sentences + 1).fill(sentences + 1);
  }

  /** Those of the next sentence. */
  add(answers: readonly Answer[]): void {
    const first = this.values[this.written];
    this.values = withRoom(this.values, first + FIELDS * answers.length);
    answers.forEach(({ start, end, query, cluster = NO_CLUSTER }, at) =>
      this.values.set([start, end, query, cluster], first + FIELDS * at),
    );
    this.values[++this.written] = first + FIELDS * answers.length;
  }

  get table(): Int32Array {
    return this.values.slice(0, this.values[this.sentences]);
  }
}

export function answersIn(table: Int32Array, sentence: number): Answer[] {
  const answers: Answer[] = [];
  for (let at = table[sentence]; at < table[sentence + 1]; at += FIELDS) {
    const [start, end, query, cluster] = table.subarray(at, at + FIELDS);
    answers.push({ start, end, query, cluster: cluster === NO_CLUSTER ? undefined : cluster });
  }
  return answers;
}

export const answerCount = (table: Int32Array): number => (table.length - (table[0] ?? 0)) / FIELDS;
