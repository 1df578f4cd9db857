import * as tf from '@tensorflow/tfjs';
import { dropout, Parameter, type HostTensor, type Tensors } from 'keplm/engine';
import { firstPosition, type EncoderConfig } from './config';
import { HeadLayout, Layer, type AttentionContext, type DropoutRates, type LayerOutputs } from './layer';
import { LayerNorm, parametersOf, type Module } from './modules';

/** A batch, with nothing implied by a token's place in it. The ids are each [rows, length]. */
export interface EncoderInputs {
  tokenIds: HostTensor<Int32Array>;
  positionIds: HostTensor<Int32Array>;
  segmentIds: HostTensor<Int32Array>;
  /** [rows, length, length]: 1 where the first position may look at the second, and otherwise 0. */
  mask: HostTensor<Float32Array>;
}

export interface StackOptions {
  /** int32 [count]: indexes into the rows laid end to end. The last layer then computes only these positions. */
  read?: tf.Tensor;
  /** Is shown each layer's outputs. What it leaves unused costs nothing. */
  tap?: (outputs: LayerOutputs, layer: number) => void;
  context?: AttentionContext;
}

/** Enough to make a softmax weight exactly zero, and finite, so that a row of padding yields no NaN. */
const MASKED = 1e9;

/** From a mask [rows, length, length] to what a layer adds to its attention logits. */
export const maskBiasOf = (mask: tf.Tensor): tf.Tensor => tf.expandDims(tf.mul(tf.sub(mask, 1), MASKED), 1);

/**
 * BERT (Devlin et al., 2019), and so RoBERTa and XLM-RoBERTa, which differ only in where their positions start.
 * Parameters have the names of transformers' `BertModel`. States are flat: a row a token.
 */
export class Bert implements Module {
  /** The config's, unless a method sets others before the first step. */
  dropout: DropoutRates;
  /** Whether a step also updates the positions that it did not use, as PyTorch does. Set it before the first step. */
  densePositions = false;
  readonly words: Parameter;
  readonly layers: Layer[];
  private readonly positions: Parameter;
  private readonly segments: Parameter;
  private readonly norm: LayerNorm;

  constructor(readonly config: EncoderConfig) {
    const table = (name: string, rows: number): Parameter =>
      new Parameter(`embeddings.${name}_embeddings.weight`, [rows, config.hidden_size]);
    this.dropout = { hidden: config.hidden_dropout_prob, attention: config.attention_probs_dropout_prob };
    this.words = table('word', config.vocab_size);
    this.positions = table('position', config.max_position_embeddings);
    this.segments = table('token_type', config.type_vocab_size);
    this.norm = new LayerNorm('embeddings', config.hidden_size, config.layer_norm_eps);
    this.layers = Array.from({ length: config.num_hidden_layers }, (_, at) => new Layer(`encoder.layer.${at}`, config));
  }

  get parameters(): Parameter[] {
    return [this.words, this.positions, this.segments, ...parametersOf(this.norm, ...this.layers)];
  }

  /** [rows * length, hidden], or [read, hidden]. */
  encode(inputs: Tensors<EncoderInputs>, options?: StackOptions): tf.Tensor {
    return this.runLayers(this.embed(inputs), inputs.mask, options);
  }

  /** The embedding stage: [rows * length, hidden]. `wordVectors` [rows, length, hidden] stands in for the table's. */
  embed(inputs: Tensors<Omit<EncoderInputs, 'mask'>>, wordVectors = this.words.rows(inputs.tokenIds)): tf.Tensor {
    const first = firstPosition(this.config);
    const ids = first === 0 ? inputs.positionIds : tf.add(inputs.positionIds, tf.scalar(first, 'int32'));
    const positions = this.densePositions
      ? tf.reshape(tf.gather(this.positions.read(), tf.reshape(ids, [-1])), [...ids.shape, -1])
      : this.positions.rows(ids);
    const sum = tf.add(tf.add(wordVectors, this.segments.rows(inputs.segmentIds)), positions);
    return dropout(this.norm.apply(tf.reshape(sum, [-1, this.config.hidden_size])), this.dropout.hidden);
  }

  /** The layer stack, over any states that `mask` [rows, length, length] describes. */
  runLayers(states: tf.Tensor, mask: tf.Tensor, { read, tap, context = {} }: StackOptions = {}): tf.Tensor {
    const layout = new HeadLayout(mask.shape[0], mask.shape[1]!, this.config.num_attention_heads);
    const shared = { layout, maskBias: maskBiasOf(mask), context, rates: this.dropout };
    return this.layers.reduce((input, layer, at) => {
      const outputs = layer.apply(input, { ...shared, read: layer === this.layers.at(-1) ? read : undefined });
      tap?.(outputs, at);
      return outputs.states;
    }, states);
  }
}
