import * as tf from '@tensorflow/tfjs';
import { dropout, gelu, type Parameter } from 'keplm/engine';
import type { EncoderConfig } from './config';
import { LayerNorm, Linear, parametersOf, type Module } from './modules';

/** How the flat [rows * length, hidden] states of a batch divide into rows and attention heads. */
export class HeadLayout {
  constructor(
    readonly rows: number,
    readonly length: number,
    readonly heads: number,
  ) {}

  /** [rows * length, hidden] to [rows, heads, length, hidden / heads]. */
  split(states: tf.Tensor): tf.Tensor {
    return tf.transpose(tf.reshape(states, [this.rows, this.length, this.heads, -1]), [0, 2, 1, 3]);
  }

  merge(heads: tf.Tensor): tf.Tensor {
    return tf.reshape(tf.transpose(heads, [0, 2, 1, 3]), [this.rows * this.length, -1]);
  }

  /** Scaled dot products, [rows, heads, length, length], of flat queries and keys. */
  logits(queries: tf.Tensor, keys: tf.Tensor): tf.Tensor {
    const scale = Math.sqrt(this.heads / queries.shape[1]!);
    return tf.matMul(tf.mul(this.split(queries), scale), this.split(keys), false, true);
  }
}

/** Tensors of a method's own, such as which positions are entities, for the attention projection that it installed. */
export type AttentionContext = Readonly<Record<string, tf.Tensor>>;

/** Turns a layer's input into attention logits [rows, heads, length, length] and values [rows * length, hidden]. */
export interface AttentionProjection extends Module {
  project(states: tf.Tensor, layout: HeadLayout, context: AttentionContext): { logits: tf.Tensor; values: tf.Tensor };
}

export class QueryKeyValue implements AttentionProjection {
  readonly query: Linear;
  readonly key: Linear;
  readonly value: Linear;

  constructor(name: string, hidden: number) {
    [this.query, this.key, this.value] = ['query', 'key', 'value'].map(
      (role) => new Linear(`${name}.${role}`, hidden, hidden),
    );
  }

  get parameters(): Parameter[] {
    return parametersOf(this.query, this.key, this.value);
  }

  project(states: tf.Tensor, layout: HeadLayout): { logits: tf.Tensor; values: tf.Tensor } {
    return {
      logits: layout.logits(this.query.apply(states), this.key.apply(states)),
      values: this.value.apply(states),
    };
  }
}

/** The end of each half of a layer: project, drop out, add the half's input, normalise. */
class ResidualOutput implements Module {
  readonly parameters: Parameter[];
  private readonly dense: Linear;
  private readonly norm: LayerNorm;

  constructor(name: string, inputs: number, config: EncoderConfig) {
    this.dense = new Linear(`${name}.dense`, inputs, config.hidden_size);
    this.norm = new LayerNorm(name, config.hidden_size, config.layer_norm_eps);
    this.parameters = parametersOf(this.dense, this.norm);
  }

  apply(x: tf.Tensor, residual: tf.Tensor, dropoutRate: number): tf.Tensor {
    return this.norm.apply(tf.add(dropout(this.dense.apply(x), dropoutRate), residual));
  }
}

export interface DropoutRates {
  hidden: number;
  attention: number;
}

export interface LayerInputs {
  rates: DropoutRates;
  layout: HeadLayout;
  /** [rows, 1, length, length], added to the attention logits. */
  maskBias: tf.Tensor;
  context: AttentionContext;
  /** The only positions whose output is wanted. */
  read?: tf.Tensor;
}

export interface LayerOutputs {
  /** [rows * length, hidden], or [read, hidden]. */
  states: tf.Tensor;
  /** [rows, heads, length, length], before dropout. */
  attention: tf.Tensor;
}

export class Layer implements Module {
  /** A method may put its own here, before the first step. */
  projection: AttentionProjection;
  private readonly attentionOutput: ResidualOutput;
  private readonly intermediate: Linear;
  private readonly output: ResidualOutput;

  constructor(
    readonly name: string,
    config: EncoderConfig,
  ) {
    const { hidden_size: hidden, intermediate_size: wide } = config;
    this.projection = new QueryKeyValue(`${name}.attention.self`, hidden);
    this.attentionOutput = new ResidualOutput(`${name}.attention.output`, hidden, config);
    this.intermediate = new Linear(`${name}.intermediate.dense`, hidden, wide);
    this.output = new ResidualOutput(`${name}.output`, wide, config);
  }

  get parameters(): Parameter[] {
    return parametersOf(this.projection, this.attentionOutput, this.intermediate, this.output);
  }

  apply(states: tf.Tensor, { layout, maskBias, context, rates, read }: LayerInputs): LayerOutputs {
    const { logits, values } = this.projection.project(states, layout, context);
    const attention = tf.softmax(tf.add(logits, maskBias));
    const weights = dropout(attention, rates.attention);
    const mixed = layout.merge(tf.matMul(weights, layout.split(values)));
    // From here on no position looks at another, so those that nobody reads can go.
    const wanted = (x: tf.Tensor): tf.Tensor => (read ? tf.gather(x, read) : x);
    const attended = this.attentionOutput.apply(wanted(mixed), wanted(states), rates.hidden);
    return { states: this.output.apply(gelu(this.intermediate.apply(attended)), attended, rates.hidden), attention };
  }
}
