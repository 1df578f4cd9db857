import * as tf from '@tensorflow/tfjs';
import { range, type Random } from 'keplm/core';
import { Bert, Linear, parametersOf, randomize, type Module } from 'keplm/encoder';
import { Parameter, type Tensors } from 'keplm/engine';
import { Block, copyValues, PARTS, SPAN_WIDTH, SpanEncoders, startScaled } from 'keplm/tasks';
import type { PairFeeds, ViewPass } from './batches';
import { centredTargets } from './centring';
import { ORDERS, RANKS } from './views';

/** What the span encoders' tensors are called in their file. */
export const SPAN_ENCODERS_NAME = 'spe';
const RANK_WIDTH = 200;

/** [tokens, hidden], [span slots, SPAN_WIDTH] and [view slots, hidden]. */
export type Encoded = Record<'states' | 'spans' | 'pairs', tf.Tensor>;

/** From a view to the vector that is contrasted. The momentum copy is a second one. */
export class PairTower implements Module {
  readonly encoders: SpanEncoders;
  /** Only pretraining has it. */
  readonly projection: Block[];

  constructor(readonly bert: Bert) {
    const [hidden, rate] = [bert.config.hidden_size, bert.dropout.hidden];
    this.encoders = new SpanEncoders(SPAN_ENCODERS_NAME, hidden, rate);
    this.projection = [SPAN_WIDTH, hidden].map((from, at) => new Block(`spe.projection.${at}`, from, hidden, rate));
  }

  get parameters(): Parameter[] {
    return parametersOf(this.bert, this.encoders, ...this.projection);
  }

  apply(feeds: Tensors<PairFeeds>): Encoded {
    const states = this.bert.encode(feeds.inputs);
    const spans = this.encoders.spans.apply(states, feeds.spans);
    const [views] = feeds.starts.shape;
    const parts = tf.tensor2d(range(views * PARTS), [views, PARTS]);
    const pairs = this.encoders.pairs.apply({ spans, parts, sentences: tf.gather(states, feeds.starts) });
    return { states, spans, pairs: this.projection.reduce((x, block) => block.apply(x), pairs) };
  }

  /** With the same values, frozen. */
  copy(): PairTower {
    const copy = new PairTower(new Bert(this.bert.config));
    copyValues(this, copy);
    // A checkpoint holds both towers, by name.
    for (const parameter of copy.parameters)
      Object.assign(parameter, { name: `momentum.${parameter.name}`, frozen: true });
    return copy;
  }

  /** Keeps this share of each value, and takes the rest from the leader's. */
  follow(leader: PairTower, momentum: number): void {
    const wanted = leader.parameters;
    this.parameters.forEach(({ data }, index) => {
      const target = wanted[index].mirror.forReading();
      for (let at = 0; at < data.length; at++) data[at] += (1 - momentum) * (target[at] - data[at]);
    });
  }
}

/** Tells a word's later pieces from the state of its first. */
export class TokenHead implements Module {
  readonly parameters: Parameter[];
  private readonly ranks = new Parameter('spe.token.ranks', [RANKS, RANK_WIDTH]);
  private readonly block: Block;
  private readonly output: Linear;

  /** The output matrix is its own, and starts as the word table, which saves learning what the pieces are. */
  constructor({ config, dropout, words }: Bert, random: Random) {
    const { hidden_size: hidden, vocab_size: vocabulary } = config;
    this.block = new Block('spe.token', hidden + RANK_WIDTH, hidden, dropout.hidden);
    this.output = new Linear('spe.token.output', hidden, vocabulary);
    randomize({ parameters: [this.ranks] }, random);
    startScaled(this.block, random);
    this.output.parameters[0].data.set(words.data);
    this.parameters = [this.ranks, ...parametersOf(this.block, this.output)];
  }

  /** [targets, vocabulary] */
  logits(states: tf.Tensor, { firsts, ranks, weights }: Tensors<ViewPass['tokens']>): tf.Tensor {
    const inputs = tf.concat([centredTargets(states, firsts, weights), this.ranks.rows(ranks)], 1);
    return this.output.apply(this.block.apply(inputs));
  }
}

/** Tells from a part's vector how it was shuffled. */
export class PermutationHead implements Module {
  readonly parameters: Parameter[];
  private readonly block: Block;
  private readonly output = new Linear('spe.permutation.output', SPAN_WIDTH, ORDERS.length);

  constructor({ dropout }: Bert, random: Random) {
    this.block = new Block('spe.permutation', SPAN_WIDTH, SPAN_WIDTH, dropout.hidden);
    this.parameters = parametersOf(this.block, this.output);
    startScaled(this.block, random);
    randomize(this.output, random);
  }

  /** [targets, orders] */
  logits(spans: tf.Tensor, targets: Tensors<ViewPass['shuffles']>): tf.Tensor {
    return this.output.apply(this.block.apply(centredTargets(spans, targets.spans, targets.weights)));
  }
}
