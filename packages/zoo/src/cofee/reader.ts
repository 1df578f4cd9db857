// What the model makes of sentences with dropout off: the labels of later rounds, and the held-out scores.
import { type JobControl } from 'keplm/core';
import type { Device, Program } from 'keplm/engine';
import { Boundaries, stopIfAborted, type SplitText } from 'keplm/tasks';
import { chunksOf, type List } from '../shared';
import { answersOf, poolingOf, type CofeeModel, type ReadingFeeds } from './model';
import type { Answer, Sentence } from './sentences';

export interface ReadSentence extends Sentence {
  /** For each query. */
  boundaries: Boundaries[];
}

export interface PooledAnswer extends Answer {
  /** The sum of its tokens' states. */
  feature: Float32Array;
  clusterLogits: Float32Array;
}

/** The answers whose start and end are both likelier than the threshold. */
export const answersAbove = (boundaries: readonly Boundaries[], threshold?: number): Answer[] =>
  boundaries.flatMap((each, query) => each.spans(threshold).map((span) => ({ ...span, query })));

export class Reader {
  private readonly program: Program<ReadingFeeds, string>;

  constructor(
    private readonly model: CofeeModel,
    device: Device,
  ) {
    this.program = device.compile<ReadingFeeds, string>((feeds) => model.read(feeds));
  }

  /** Each sentence in turn, asked every query. */
  async *ask(
    sentences: List<Sentence>,
    queries: readonly SplitText[],
    label: string,
    control: JobControl,
  ): AsyncGenerator<ReadSentence> {
    for (const chunk of chunksOf(sentences, label, control)) {
      const read = chunk.map((each) => ({ ...each, boundaries: queries.map(() => new Boundaries(each.words.length)) }));
      for (const { packer, placed } of this.model.pack(await this.model.questions(chunk, queries))) {
        stopIfAborted(control.signal);
        const { logits } = await this.program.run({ inputs: packer.inputs() });
        for (const {
          window: { sentence, query, words, firsts },
          offset,
        } of placed)
          read[sentence].boundaries[query].read(logits, words, (at) => offset + firsts[at]);
      }
      yield* read;
    }
  }

  /** The answers of each sentence in turn, less any that do not fit. Only the queries that have one are asked. */
  async *pool(
    sentences: List<Sentence>,
    queries: readonly SplitText[],
    label: string,
    control: JobControl,
  ): AsyncGenerator<PooledAnswer[]> {
    for (const chunk of chunksOf(sentences, label, control)) {
      const answered = (await this.model.questions(chunk, queries)).filter(({ answers }) => answers.length > 0);
      const pooled = new Map<Answer, PooledAnswer>();
      for (const pass of this.model.pack(answered)) {
        stopIfAborted(control.signal);
        const pooling = poolingOf(pass);
        const { features, clusterLogits } = await this.program.run({ inputs: pass.packer.inputs(), pooling });
        answersOf(pass).forEach((answer, slot) => {
          const rowOf = (values: Float32Array, width = values.length / pooling.shape[0]): Float32Array =>
            values.slice(slot * width, (slot + 1) * width);
          pooled.set(answer, { ...answer, feature: rowOf(features), clusterLogits: rowOf(clusterLogits) });
        });
      }
      for (const { answers } of chunk) yield answers.flatMap((answer) => pooled.get(answer) ?? []);
    }
  }
}
