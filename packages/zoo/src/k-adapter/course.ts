import * as tf from '@tensorflow/tfjs';
import { KgError, type Random } from 'keplm/core';
import { tokenRanges } from 'keplm/corpus';
import { Linear, packTightly, randomize, type Encoder, type EncoderInputs, type PackedBatch } from 'keplm/encoder';
import { dropout, hostTensor, type HostTensor } from 'keplm/engine';
import { Framer } from 'keplm/tasks';
import {
  MASKED,
  averageOver,
  paddedIndexes,
  paddedWeights,
  passShapeOf,
  type LinkedSettings,
  type List,
} from '../shared';
import {
  labelsOfExample,
  type Knowledge,
  type KnowledgeExample,
  type LabelledText,
  type LabelledWords,
} from './knowledge';

export interface KnowledgeData {
  knowledge: Knowledge;
  training: List<KnowledgeExample>;
  valid: List<KnowledgeExample>;
}

export interface CourseSettings extends LinkedSettings {
  /** In what is trained: the adapter or, for the multi-task control, the encoder; and before the head. */
  dropout: number;
  /** Multiplies the head's rate. */
  headRate: number;
}

/** A slot is one label to predict. Their number follows from the shape of the inputs. */
export interface CoursePass {
  inputs: EncoderInputs;
  /** [slots * arity]: the positions whose states are joined for each slot. */
  read: HostTensor<Int32Array>;
  /** [slots] */
  wanted: HostTensor<Int32Array>;
  /** [slots]: the share in the batch's mean loss, and 0 for those that only fill the shape. */
  weights: HostTensor<Float32Array>;
  /** [slots, labels]: added to the logits, to rule out what the knowledge does not allow. */
  bias?: HostTensor<Float32Array>;
}

interface Question {
  label: string;
  positions: number[];
  /** Its place among the example's words, and their count. */
  word?: [number, number];
}

interface Asked {
  ids: number[];
  questions: Question[];
}

const MAX_LABELS = 20_000;

function trainingLabels({ knowledge, training }: KnowledgeData): string[] {
  const labels = new Set<string>();
  for (let at = 0; at < training.length && labels.size <= MAX_LABELS; at++)
    for (const label of labelsOfExample(training.get(at))) labels.add(label);
  const problem = (found: string): string => `The training examples of "${knowledge.name}" have ${found}`;
  if (labels.size < 2) throw new KgError('KG_BAD_INPUT', problem('only one label'), 'Give data with two or more');
  if (labels.size > MAX_LABELS)
    throw new KgError('KG_LIMIT', problem(`over ${MAX_LABELS} labels`), 'Keep the commonest');
  return [...labels].sort();
}

/** One kind of knowledge as a task: its labels, its linear head, and its examples as passes. */
export class Course {
  readonly head: Linear;
  readonly labels: readonly string[];
  private readonly indexes: Map<string, number>;
  /** States that are joined for one label. */
  private readonly arity: number;
  private readonly byWords: boolean;

  private constructor(
    readonly data: KnowledgeData,
    private readonly framer: Framer,
    private readonly settings: CourseSettings,
    hidden: number,
  ) {
    this.labels = trainingLabels(data);
    this.indexes = new Map(this.labels.map((label, index) => [label, index]));
    const first = data.training.get(0);
    this.byWords = 'words' in first;
    this.arity = ('marks' in first && first.marks?.length) || 1;
    this.head = new Linear(`head.${this.name}`, this.arity * hidden, this.labels.length, {
      rateScale: settings.headRate,
    });
  }

  static async create(
    data: KnowledgeData,
    encoder: Encoder,
    settings: CourseSettings,
    random: Random,
  ): Promise<Course> {
    const framer = await Framer.create(encoder.tokenizer, settings.maxLength);
    const course = new Course(data, framer, settings, encoder.bert.config.hidden_size);
    randomize(course.head, random);
    return course;
  }

  get name(): string {
    return this.data.knowledge.name;
  }

  /** [slots * arity, hidden] to [slots, labels]. */
  logits(states: tf.Tensor, bias?: tf.Tensor): tf.Tensor {
    const joined = tf.reshape(states, [-1, this.arity * states.shape[1]!]);
    const logits = this.head.apply(dropout(joined, this.settings.dropout));
    return bias ? tf.add(logits, bias) : logits;
  }

  /** At most `batchSize` examples. A label that training lacks, or whose word was cut off, gets no slot. */
  async passes(examples: readonly KnowledgeExample[]): Promise<CoursePass[]> {
    const asked = await (this.byWords
      ? this.askWords(examples as LabelledWords[])
      : this.askTexts(examples as LabelledText[]));
    const passes = Array.from(packTightly(asked, passShapeOf(this.settings)), (batch) => this.pass(batch, asked));
    averageOver(passes.map(({ weights }) => weights));
    return passes;
  }

  private async askTexts(examples: readonly LabelledText[]): Promise<Asked[]> {
    const texts = await this.framer.split(examples.map(({ text }) => text));
    return examples.map(({ marks = [], label }, at) => {
      const { ids, read, spans } =
        marks.length > 0 ? this.framer.marked(texts[at], marks) : this.framer.whole([texts[at]]);
      return { ids, questions: [{ label, positions: [...read, ...spans.map(({ start }) => start)] }] };
    });
  }

  /** Spaces go between all words, so that no piece belongs to two. */
  private async askWords(examples: readonly LabelledWords[]): Promise<Asked[]> {
    const texts = examples.map(({ words }) => words.join(' '));
    const aligned = await this.framer.tokenizer.align(texts, this.settings.maxLength);
    return examples.map(({ words, labels }, at) => {
      let end = -1;
      const spans = words.map(({ length }) => ({ start: end + 1, end: (end += 1 + length) }));
      const questions = tokenRanges(spans, aligned[at].offsets).flatMap((pieces, word): Question[] => {
        const label = labels[word];
        return pieces && label !== null ? [{ label, positions: [pieces.start], word: [word, words.length] }] : [];
      });
      return { ids: aligned[at].ids, questions };
    });
  }

  private pass({ packer, indexes }: PackedBatch, asked: readonly Asked[]): CoursePass {
    const slots = this.byWords ? packer.shape.rows * packer.shape.length : this.settings.batchSize;
    const questions = indexes.flatMap((index, span) =>
      asked[index].questions
        .filter(({ label }) => this.indexes.has(label))
        .map((question) => ({ ...question, positions: question.positions.map((at) => packer.spans[span].start + at) })),
    );
    const read = questions.flatMap(({ positions }) => positions);
    const wanted = questions.map(({ label }) => this.indexes.get(label)!);
    return {
      inputs: packer.inputs(),
      read: paddedIndexes(read, slots * this.arity),
      wanted: paddedIndexes(wanted, slots),
      weights: paddedWeights(questions.length, slots),
      bias: this.biasOf(questions, slots),
    };
  }

  private biasOf(questions: readonly Question[], slots: number): CoursePass['bias'] {
    const {
      labels,
      data: { knowledge },
    } = this;
    if (!this.byWords || !knowledge.allows) return undefined;
    const bias = new Float32Array(slots * labels.length);
    questions.forEach(({ word }, slot) =>
      labels.forEach(
        (label, at) => (bias[slot * labels.length + at] = knowledge.allows!(label, ...word!) ? 0 : -MASKED),
      ),
    );
    return hostTensor(bias, [slots, labels.length]);
  }
}
