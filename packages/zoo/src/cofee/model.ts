// The reading-comprehension model, its batches and its losses.
import * as tf from '@tensorflow/tfjs';
import type { Random, TextSpan } from 'keplm/core';
import {
  Linear,
  parametersOf,
  randomize,
  type BatchShape,
  type Encoder,
  type EncoderInputs,
  type Module,
  type Tokens,
} from 'keplm/encoder';
import { crossEntropy, dropout, hostTensor, type HostTensor, type Parameter, type Tensors } from 'keplm/engine';
import {
  blankBoundaries,
  BOUNDARY_LOGITS,
  BOUNDARY_PRIOR,
  boundaryLosses,
  markBoundaries,
  splitWords,
  wordWindows,
  type BoundaryTargets,
  type Framer,
  type SplitText,
} from 'keplm/tasks';
import { averageOver, packWindows, paddedIndexes, poolSpans, type PackedWindows } from '../shared';
import type { Answer, Sentence } from './sentences';

/** `[CLS] query [SEP] sentence [SEP]` */
export interface Question extends Tokens {
  /** Places among the sentences and the queries. */
  sentence: number;
  query: number;
  /** The words that it shows, and the first token of each. */
  words: number[];
  firsts: number[];
  /** The query's answers that it shows, with the tokens of each. */
  answers: { answer: Answer; tokens: TextSpan }[];
}

export type PackedQuestions = PackedWindows<Question>;

/** The answers of a pass have a slot each, in order. */
export type ReadingFeeds = {
  inputs: EncoderInputs;
  /** [slots, tokens]: 1 at each of an answer's tokens. Absent where no features are needed. */
  pooling?: HostTensor<Float32Array>;
};

export type CofeeBatch = ReadingFeeds & {
  boundaries: BoundaryTargets;
  /** Each is [slots]. */
  clusters?: { labels: HostTensor<Int32Array>; weights: HostTensor<Float32Array> };
};

/** The heads start from nothing, as a task's does. */
const HEAD_RATE = 10;
const TOKENS_PER_SLOT = 8;

export const answersOf = ({ placed }: PackedQuestions): Answer[] =>
  placed.flatMap(({ window }) => window.answers.map(({ answer }) => answer));

export function poolingOf(pass: PackedQuestions): HostTensor<Float32Array> {
  const length = pass.packer.shape.rows * pass.packer.shape.length;
  let slots = Math.ceil(length / TOKENS_PER_SLOT);
  while (slots < answersOf(pass).length) slots *= 2;
  const pooling = hostTensor(new Float32Array(slots * length), [slots, length]);
  let row = 0;
  for (const { window, offset } of pass.placed) {
    for (const { tokens } of window.answers) {
      pooling.data.fill(1, row + offset + tokens.start, row + offset + tokens.end);
      row += length;
    }
  }
  return pooling;
}

export class CofeeModel implements Module {
  /** Named as the `mrc` head's layer is, which starts from it. */
  readonly head: Linear;
  readonly clusterHead: Linear;

  constructor(
    private readonly encoder: Encoder,
    readonly framer: Framer,
    private readonly shape: BatchShape,
    clusters: number,
    random: Random,
  ) {
    const width = encoder.bert.config.hidden_size;
    this.head = new Linear('head.classifier', width, BOUNDARY_LOGITS, { rateScale: HEAD_RATE });
    this.clusterHead = new Linear('clusters', width, clusters, { rateScale: HEAD_RATE });
    randomize(this.head, random);
    this.head.parameters[1].data.set(BOUNDARY_PRIOR);
  }

  get parameters(): Parameter[] {
    return parametersOf(this.encoder.bert, this.head, this.clusterHead);
  }

  /** Each query with each sentence, or with as much of its start as fits. */
  async questions(sentences: readonly Sentence[], queries: readonly SplitText[]): Promise<Question[]> {
    const texts = await splitWords(
      this.framer,
      sentences.map(({ words }) => words),
    );
    return texts.flatMap((text, sentence) =>
      queries.map((asked, query) => {
        const [{ frame, words }] = wordWindows(this.framer, text, asked);
        const [shift, own] = [frame.read[0] - text.firsts[words[0]], sentences[sentence].answers];
        const answers = own
          .filter((answer) => answer.query === query && words.includes(answer.start) && words.includes(answer.end - 1))
          .map((answer) => {
            const after = text.firsts.slice(answer.end).find((first) => first >= 0) ?? text.pieces.length;
            const end = Math.min(after + shift, frame.sources.findLastIndex(Boolean) + 1);
            return { answer, tokens: { start: text.firsts[answer.start] + shift, end } };
          });
        return { ids: frame.ids, segmentIds: frame.segmentIds, sentence, query, words, firsts: frame.read, answers };
      }),
    );
  }

  pack(questions: readonly Question[]): PackedQuestions[] {
    return packWindows(questions, this.shape);
  }

  /** The passes of a step. With the weight of each cluster, it is a step of the last stage. */
  batches(questions: readonly Question[], clusterWeights?: Float32Array): CofeeBatch[] {
    const batches = this.pack(questions).map((pass): CofeeBatch => {
      const { packer, placed } = pass;
      const boundaries = blankBoundaries(packer.shape.rows * packer.shape.length);
      for (const { window, offset } of placed) {
        const spans = window.answers.map(({ answer }) => answer);
        markBoundaries(boundaries, window.words, spans, (at) => offset + window.firsts[at]);
      }
      if (!clusterWeights) return { inputs: packer.inputs(), boundaries };
      const [pooling, labels] = [poolingOf(pass), answersOf(pass).map(({ cluster }) => cluster!)];
      const weights = hostTensor(new Float32Array(pooling.shape[0]));
      weights.data.set(labels.map((cluster) => clusterWeights[cluster]));
      const clusters = { labels: paddedIndexes(labels, pooling.shape[0]), weights };
      return { inputs: packer.inputs(), boundaries, pooling, clusters };
    });
    averageOver(batches.map(({ boundaries }) => boundaries.weights));
    const total = batches.reduce((sum, { clusters }) => clusters?.weights.data.reduce((a, b) => a + b, sum) ?? sum, 0);
    for (const { clusters } of batches)
      clusters?.weights.data.forEach((weight, at, all) => (all[at] = weight && weight / total));
    return batches;
  }

  /** `logits`: [tokens, 4]. With `pooling`, also `features` [slots, hidden] and `clusterLogits` [slots, clusters]. */
  read({ inputs, pooling }: Tensors<ReadingFeeds>): Record<string, tf.Tensor> {
    const { bert } = this.encoder;
    const states = bert.encode(inputs);
    const logits = this.head.apply(dropout(states, bert.dropout.hidden));
    if (!pooling) return { logits };
    const features = poolSpans(states, pooling);
    return { logits, features, clusterLogits: this.clusterHead.apply(dropout(features, bert.dropout.hidden)) };
  }

  losses(batch: Tensors<CofeeBatch>): Record<string, tf.Tensor> {
    const { logits, clusterLogits } = this.read(batch);
    const { start, end } = boundaryLosses(logits, batch.boundaries);
    if (!batch.clusters) return { start, end };
    const cluster = tf.sum(tf.mul(crossEntropy(clusterLogits, batch.clusters.labels), batch.clusters.weights));
    return { start: tf.mul(start, 0.5), end: tf.mul(end, 0.5), cluster };
  }
}
