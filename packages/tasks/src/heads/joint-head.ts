import * as tf from '@tensorflow/tfjs';
import { range, type TextSpan } from 'keplm/core';
import { Linear, parametersOf, randomize } from 'keplm/encoder';
import {
  crossEntropy,
  dropout,
  hostTensor,
  stopGradient,
  type HostTensor,
  type Parameter,
  type Tensors,
} from 'keplm/engine';
import type { Head, Placed, Slots, TaskParts } from '../task';
import { weightedSum } from './losses';
import {
  Block,
  copyValues,
  PARTS,
  SPAN_WIDTH,
  SpanBackbone,
  SpanEncoder,
  SpanEncoders,
  startScaled,
} from './span-encoders';
import { layOutSpans, paddedLists, partsAround, type SpanLayout, type WordSpan } from './span-layout';

/** What is classified: each word, each mention and each pair of mentions. An item's rows come in this order. */
export const STAGES = ['tags', 'types', 'relations'] as const;
export type ByStage<Value> = Record<(typeof STAGES)[number], Value>;

/** A sentence as the head reads it. Its states are the first token's, then one for each word. */
export interface Candidates {
  /** They count the words that have states. They are in order, and none overlaps another. */
  mentions: TextSpan[];
  /** Indexes into `mentions`, the earlier first. */
  pairs: [number, number][];
  /** The right class of each row, or any class where that is not known. */
  classes: ByStage<number[]>;
}

/** A row of the output. Logits would take much memory where pairs have hundreds of classes. */
export const OUTPUT = { best: 0, probability: 1, loss: 2, width: 3 };
const PAIR_HIDDEN = 128;
/** For each word. Passes with no more than these share their shapes. */
const USUAL_SPANS = { mentions: 1 / 6, contexts: 1 / 4 };

type Indexes = HostTensor<Int32Array>;

interface JointFeeds {
  mentions: SpanLayout;
  contexts: SpanLayout;
  /** [context slots, PARTS]: rows of the mentions' vectors, followed by the contexts'. */
  parts: Indexes;
  /** [context slots]: the state of each pair's first token. */
  sentences: Indexes;
  classes: ByStage<Indexes>;
  /** [slots.rows]: where each lies among all the stages' slots. */
  rows: Indexes;
}

type Weights = ByStage<HostTensor<Float32Array>>;

const byStage = <Value>(make: (stage: keyof Weights) => Value): ByStage<Value> =>
  Object.fromEntries(STAGES.map((stage) => [stage, make(stage)])) as ByStage<Value>;
const padded = (values: readonly number[], slots: number): Indexes =>
  hostTensor(Int32Array.from({ length: slots }, (_, at) => values[at] ?? 0));

/** [rows, OUTPUT.width] */
function verdicts(logits: tf.Tensor, classes: tf.Tensor): tf.Tensor {
  const fixed = stopGradient(logits);
  const best = tf.cast(tf.argMax(fixed, 1), 'float32');
  return tf.stack([best, tf.max(tf.softmax(fixed), 1), crossEntropy(logits, classes)], 1);
}

/** Tags words as parts of mentions, types the mentions, and classifies their pairs (Wang et al., 2020). */
export class JointHead implements Head<Candidates, JointFeeds, Weights> {
  readonly parameters: Parameter[];
  readonly mentions: SpanEncoder;
  /** Its span encoder reads the three parts around a pair. */
  readonly contexts: SpanEncoders;
  private readonly blocks: Block[];
  private readonly classifiers: ByStage<Linear>;
  private readonly dropoutRate: number;
  private readonly maxLength: number;

  constructor({ backbone, settings, random }: TaskParts, classCounts: ByStage<number>) {
    const { encoder, width } = backbone;
    const rate = (this.dropoutRate = encoder.bert.dropout.hidden);
    const inputs = { tags: width, types: SPAN_WIDTH, relations: PAIR_HIDDEN };
    this.maxLength = settings.maxLength;
    this.mentions = new SpanEncoder('head.mentions', width, rate);
    this.contexts = new SpanEncoders('head.contexts', width, rate);
    this.blocks = [SPAN_WIDTH, PAIR_HIDDEN].map((to, at) => new Block(`head.pairs.${at}`, SPAN_WIDTH, to, rate));
    this.classifiers = byStage(
      (stage) => new Linear(`head.${stage}`, inputs[stage], classCounts[stage], { rateScale: settings.headRate }),
    );
    for (const block of this.blocks) startScaled(block, random);
    for (const stage of STAGES) randomize(this.classifiers[stage], random);
    this.contexts.start(encoder, random, backbone instanceof SpanBackbone ? backbone.pretrained : undefined);
    copyValues(this.contexts.spans, this.mentions);
    this.parameters = parametersOf(this.mentions, this.contexts, ...this.blocks, ...Object.values(this.classifiers));
  }

  /** Beside the slots, the shapes depend on two rounded counts of spans. */
  feeds(items: readonly Placed<Candidates>[], slots: Slots): JointFeeds {
    const [mentionSpans, contextSpans]: WordSpan[][] = [[], []];
    const pairs: { sentence: number; mentions: number[]; contexts: number[] }[] = [];
    for (const { data, firstRead } of items) {
      const states = data.classes.tags.map((_, word) => firstRead + 1 + word);
      const known = new Map<string, number>();
      const contextOf = (span: TextSpan): number => {
        const key = `${span.start} ${span.end}`;
        if (!known.has(key)) known.set(key, contextSpans.push({ ...span, states }) - 1);
        return known.get(key)!;
      };
      for (const pair of data.pairs) {
        const [left, , middle, , right] = partsAround(data.mentions[pair[0]], data.mentions[pair[1]], states.length);
        const mentions = pair.map((mention) => mentionSpans.length + mention);
        pairs.push({ sentence: firstRead, mentions, contexts: [left, middle, right].map(contextOf) });
      }
      mentionSpans.push(...data.mentions.map((span) => ({ ...span, states })));
    }
    // A sentence in several windows has longer spans. Rounding keeps the shapes few.
    const words = Math.max(1, ...items.map(({ data }) => data.classes.tags.length));
    const longest = this.maxLength * Math.ceil(words / this.maxLength);
    const mentions = layOutSpans(mentionSpans, longest, USUAL_SPANS.mentions * slots.reads);
    const contexts = layOutSpans(contextSpans, longest, Math.max(pairs.length, USUAL_SPANS.contexts * slots.reads));
    const sizes = { tags: slots.reads, types: mentions.spans.shape[0], relations: contexts.spans.shape[0] };
    const parts = pairs.map(({ mentions: [first, second], contexts: around }) => {
      const [left, middle, right] = around.map((context) => sizes.types + context);
      return [left, first, middle, second, right];
    });
    const sentences = pairs.map(({ sentence }) => sentence);
    return {
      mentions,
      contexts,
      parts: paddedLists(parts, sizes.relations, PARTS),
      sentences: padded(sentences, sizes.relations),
      ...placeRows(items, sizes, slots.rows),
    };
  }

  outputs(states: tf.Tensor, feeds: Tensors<JointFeeds>): tf.Tensor {
    const mentions = this.mentions.apply(states, feeds.mentions);
    const spans = tf.concat([mentions, this.contexts.spans.apply(states, feeds.contexts)]);
    const pairs = this.contexts.pairs.apply({
      spans,
      parts: feeds.parts,
      sentences: tf.gather(states, feeds.sentences),
    });
    const features = {
      tags: dropout(states, this.dropoutRate),
      types: mentions,
      relations: this.blocks.reduce((x, block) => block.apply(x), pairs),
    };
    const all = STAGES.map((stage) => verdicts(this.classifiers[stage].apply(features[stage]), feeds.classes[stage]));
    return tf.gather(tf.concat(all), feeds.rows);
  }

  /** Each stage's loss is the mean over its rows in the pass, once for each sentence. */
  targets(items: readonly Placed<Candidates>[], slots: Slots): Weights {
    const weights = byStage(() => hostTensor(new Float32Array(slots.rows)));
    const totals = byStage((stage) => items.reduce((sum, { data }) => sum + data.classes[stage].length, 0));
    for (const { data, firstRow } of items) {
      let row = firstRow;
      for (const stage of STAGES)
        weights[stage].data.fill(items.length / totals[stage], row, (row += data.classes[stage].length));
    }
    return weights;
  }

  losses(outputs: tf.Tensor, weights: Tensors<Weights>): ByStage<tf.Tensor> {
    const losses = tf.reshape(tf.slice(outputs, [0, OUTPUT.loss], [-1, 1]), [-1]);
    return byStage((stage) => weightedSum(losses, weights[stage]));
  }
}

/** Gives each of the items' rows a slot in its stage, whose slots number `sizes`. A word's slot is its state's. */
function placeRows(
  items: readonly Placed<Candidates>[],
  sizes: ByStage<number>,
  rowSlots: number,
): Pick<JointFeeds, 'classes' | 'rows'> {
  const classes = byStage((stage) => hostTensor(new Int32Array(sizes[stage])));
  const starts = { tags: 0, types: sizes.tags, relations: sizes.tags + sizes.types };
  const next = byStage(() => 0);
  const rows = items.flatMap(({ data, firstRead }) => {
    next.tags = firstRead + 1;
    return STAGES.flatMap((stage) => {
      const [own, first] = [data.classes[stage], next[stage]];
      classes[stage].data.set(own, first);
      next[stage] += own.length;
      return Array.from(range(own.length), (at) => starts[stage] + first + at);
    });
  });
  return { classes, rows: padded(rows, rowSlots) };
}
