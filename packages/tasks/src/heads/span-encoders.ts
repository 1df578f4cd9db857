// The span and span-pair encoders of Wang et al. (2020). The joint task reads with them, and SPE pretrains them.
import * as tf from '@tensorflow/tfjs';
import { range, type Random } from 'keplm/core';
import { LayerNorm, Linear, parametersOf, type Encoder, type Module } from 'keplm/encoder';
import { dropout, gelu, Parameter, stopGradient, type Tensors } from 'keplm/engine';
import { PlainBackbone } from '../backbone';
import { WINDOW, type SpanLayout } from './span-layout';

const KERNEL_WIDTHS = [2, 3, WINDOW];
const FILTERS = 100;
/** Of a span's vector and a pair's. */
export const SPAN_WIDTH = KERNEL_WIDTHS.length * FILTERS;
export const PARTS = 5;
const OFFSET_WIDTH = 100;
const ATTENTION_WIDTH = 500;
const EPSILON = 1e-12;
/** With no bias, an empty span would reach the LayerNorm as zeros, where its gradient is a million times too large. */
const BIAS_DEVIATION = 0.05;

/**
 * Matrices that keep the scale of their inputs. Pooled vectors share most of their length, and with BERT's smaller
 * start, Adam's first steps along that shared direction drown what tells them apart.
 */
export function startScaled({ parameters }: Module, random: Random): void {
  for (const each of parameters) if (each.shape.length > 1) each.fillNormal(random, each.width ** -0.5);
}

/** dropout(LN(GELU(x W + b))) */
export class Block implements Module {
  readonly parameters: Parameter[];
  readonly dense: Linear;
  private readonly norm: LayerNorm;

  constructor(
    name: string,
    inputs: number,
    outputs: number,
    private readonly dropoutRate: number,
  ) {
    this.dense = new Linear(`${name}.dense`, inputs, outputs);
    this.norm = new LayerNorm(name, outputs, EPSILON);
    this.parameters = parametersOf(this.dense, this.norm);
  }

  apply(x: tf.Tensor): tf.Tensor {
    return dropout(this.norm.apply(gelu(this.dense.apply(x))), this.dropoutRate);
  }
}

/** [groups, width]: the largest of `values` [rows, width] among `members` [groups, any]. A tie has one winner. */
function maxOver(values: tf.Tensor, members: tf.Tensor): tf.Tensor {
  const width = values.shape[1]!;
  const winners = tf.gather(members, tf.argMax(tf.gather(stopGradient(values), members), 1), 1, 1);
  const cells = tf.add(tf.mul(winners, tf.scalar(width, 'int32')), tf.tensor1d(range(width)));
  return tf.reshape(tf.gather(tf.reshape(values, [-1]), tf.reshape(cells, [-1])), [-1, width]);
}

/** Convolutions over a span's words, with zeros around them, and the maximum over its positions. */
export class SpanEncoder implements Module {
  readonly parameters: Parameter[];
  readonly block: Block;
  /** A weight has `FILTERS` rows for each word of its window. */
  private readonly kernels: Record<'weight' | 'bias', Parameter>[];

  constructor(
    name: string,
    width: number,
    private readonly dropoutRate: number,
  ) {
    this.kernels = KERNEL_WIDTHS.map((words) => ({
      weight: new Parameter(`${name}.kernel${words}.weight`, [words * FILTERS, width]),
      bias: new Parameter(`${name}.kernel${words}.bias`, [FILTERS]),
    }));
    this.block = new Block(name, SPAN_WIDTH, SPAN_WIDTH, dropoutRate);
    this.parameters = [...this.kernels.flatMap(({ weight, bias }) => [weight, bias]), ...this.block.parameters];
  }

  /** `states` [rows, width] to [slots, SPAN_WIDTH]. */
  apply(states: tf.Tensor, { windows, runs, spans }: Tensors<SpanLayout>): tf.Tensor {
    const padded = tf.concat([tf.zeros([1, states.shape[1]!]), states]);
    const words = tf.unstack(windows, 1);
    // Each state is multiplied once, however many windows hold it.
    const convolved = this.kernels.map(({ weight, bias }, at) => {
      const size = KERNEL_WIDTHS[at];
      const taps = tf.split(tf.matMul(padded, weight.read(), false, true), size, 1); // each [1 + rows, FILTERS]
      return taps.reduce((sum, tap, place) => tf.add(sum, tf.gather(tap, words[WINDOW - size + place])), bias.read());
    });
    const pooled = maxOver(maxOver(gelu(tf.concat(convolved, 1)), runs), spans);
    return this.block.apply(dropout(pooled, this.dropoutRate));
  }
}

export interface PairInputs {
  /** [any, SPAN_WIDTH] */
  spans: tf.Tensor;
  /** int32 [pairs, PARTS]: rows of `spans`. */
  parts: tf.Tensor;
  /** [pairs, width]: the state of the first token of each pair's sentence. */
  sentences: tf.Tensor;
}

/** Attention over the five parts into which two spans cut their sentence. */
export class PairEncoder implements Module {
  readonly parameters: Parameter[];
  readonly pooler: Linear;
  private readonly weights: Record<'offsets' | 'span' | 'sentence' | 'place' | 'score', Parameter>;

  constructor(
    name: string,
    width: number,
    private readonly dropoutRate: number,
  ) {
    const matrix = (role: string, ...shape: number[]): Parameter => new Parameter(`${name}.${role}.weight`, shape);
    this.pooler = new Linear(`${name}.pooler`, width, width);
    this.weights = {
      offsets: matrix('offsets', PARTS + 2, OFFSET_WIDTH),
      span: matrix('span', ATTENTION_WIDTH, SPAN_WIDTH),
      sentence: matrix('sentence', ATTENTION_WIDTH, width),
      place: matrix('place', ATTENTION_WIDTH, 2 * OFFSET_WIDTH),
      score: matrix('score', 1, ATTENTION_WIDTH),
    };
    this.parameters = [...this.pooler.parameters, ...Object.values(this.weights)];
  }

  /** [pairs, PARTS]: each part's share. */
  attention({ spans, parts, sentences }: PairInputs): tf.Tensor {
    const { offsets, span, sentence, place, score } = this.weights;
    const times = (x: tf.Tensor, weight: Parameter): tf.Tensor => tf.matMul(x, weight.read(), false, true);
    // Part j lies j - 1 from the first span and j - 3 from the second.
    const places = tf.concat([tf.slice(offsets.read(), 2, PARTS), tf.slice(offsets.read(), 0, PARTS)], 1);
    const own = tf.add(rowsOf(times(spans, span), parts), times(places, place)); // [pairs, PARTS, ATTENTION_WIDTH]
    const shared = tf.expandDims(times(tf.tanh(this.pooler.apply(sentences)), sentence), 1);
    const scores = times(gelu(tf.reshape(tf.add(own, shared), [-1, ATTENTION_WIDTH])), score);
    return tf.softmax(tf.reshape(scores, [-1, PARTS]));
  }

  /** [pairs, SPAN_WIDTH] */
  apply(inputs: PairInputs): tf.Tensor {
    const weighted = tf.mul(tf.expandDims(this.attention(inputs), 2), rowsOf(inputs.spans, inputs.parts));
    return dropout(tf.sum(weighted, 1), this.dropoutRate);
  }
}

/** `tf.gather`, whose gradient takes only a flat list of rows. */
const rowsOf = (matrix: tf.Tensor, rows: tf.Tensor): tf.Tensor =>
  tf.reshape(tf.gather(matrix, tf.reshape(rows, [-1])), [...rows.shape, -1]);

/** Between two modules of one shape. */
export function copyValues(from: Module, to: Module): void {
  to.parameters.forEach(({ data }, at) => data.set(from.parameters[at].data));
}

/** Both encoders, for states of this width. */
export class SpanEncoders implements Module {
  readonly parameters: Parameter[];
  readonly spans: SpanEncoder;
  readonly pairs: PairEncoder;

  constructor(
    name: string,
    private readonly width: number,
    dropoutRate: number,
  ) {
    this.spans = new SpanEncoder(`${name}.spans`, width, dropoutRate);
    this.pairs = new PairEncoder(`${name}.pairs`, width, dropoutRate);
    this.parameters = parametersOf(this.spans, this.pairs);
  }

  /** From `pretrained`, or else at random, but for the encoder's own pooler where it has one that fits. */
  start({ bert, pooler }: Encoder, random: Random, pretrained?: SpanEncoders): void {
    startScaled(this, random);
    this.spans.block.dense.parameters[1].fillNormal(random, BIAS_DEVIATION);
    if (pretrained) copyValues(pretrained, this);
    else if (pooler && this.width === bert.config.hidden_size) copyValues(pooler, this.pairs.pooler);
  }
}

/** A plain encoder that brings first values for a head's span encoders. Other heads have no use for them. */
export class SpanBackbone extends PlainBackbone {
  override readonly settings = { kind: 'spe' };

  constructor(
    encoder: Encoder,
    readonly pretrained?: SpanEncoders,
  ) {
    super(encoder);
  }
}
