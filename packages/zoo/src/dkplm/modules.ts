// The weights that only pretraining has. None of them is saved with the encoder.
import * as tf from '@tensorflow/tfjs';
import type { Random } from 'keplm/core';
import { LayerNorm, Linear, parametersOf, type EncoderConfig, type Module } from 'keplm/encoder';
import { gelu } from 'keplm/engine';
import { MASKED } from '../shared';

/** They have far more to learn than the pretrained layers. */
const RATE_SCALE = 10;
/** About that of a pretrained word table, so that a pseudo token does not drown its position. */
export const WORD_DEVIATION = 0.05;

/** It starts by scaling its input by `gain`, and learns at a rate to match. */
export function newLinear(name: string, inputs: number, outputs: number, random: Random, gain = 1): Linear {
  const layer = new Linear(`dkplm.${name}`, inputs, outputs, { rateScale: Math.max(1, gain * RATE_SCALE) });
  layer.parameters[0].fillNormal(random, gain / Math.sqrt(inputs));
  return layer;
}

/** Self-attentive pooling. */
export class AttentivePool implements Module {
  readonly parameters;
  private readonly dense: Linear;
  private readonly score: Linear;

  constructor(hidden: number, random: Random) {
    this.dense = newLinear('pool.dense', hidden, hidden, random);
    // Small scores make it start as a mean.
    this.score = newLinear('pool.score', hidden, 1, random, 0.1);
    this.parameters = parametersOf(this.dense, this.score);
  }

  /** `states` [tokens, hidden] to [groups, hidden], by `members` [groups, tokens] of 0 and 1. An empty group gives zeros. */
  apply(states: tf.Tensor, members: tf.Tensor): tf.Tensor {
    const scores = tf.reshape(this.score.apply(tf.tanh(this.dense.apply(states))), [1, -1]);
    const shares = tf.softmax(tf.add(scores, tf.mul(tf.sub(members, 1), MASKED)));
    return tf.matMul(tf.mul(shares, members), states);
  }
}

/** LN(GELU(x W)). */
export class Projection implements Module {
  readonly parameters;
  private readonly dense: Linear;
  private readonly norm: LayerNorm;

  constructor(name: string, { hidden_size: hidden, layer_norm_eps: epsilon }: EncoderConfig, random: Random) {
    this.dense = newLinear(`${name}.dense`, hidden, hidden, random);
    // A padding slot is all zeros at first, where an encoder's own epsilon would multiply gradients by a million.
    this.norm = new LayerNorm(`dkplm.${name}`, hidden, Math.max(epsilon, 1e-5));
    this.parameters = parametersOf(this.dense, this.norm);
  }

  apply(x: tf.Tensor): tf.Tensor {
    return this.norm.apply(gelu(this.dense.apply(x)));
  }
}
