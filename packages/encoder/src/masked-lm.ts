import * as tf from '@tensorflow/tfjs';
import type { Random } from 'keplm/core';
import { crossEntropy, gelu, hostTensor, linear, Parameter, type HostTensor, type Tensors } from 'keplm/engine';
import type { Bert, EncoderInputs } from './bert';
import { LayerNorm, Linear, parametersOf, type Module } from './modules';
import type { Packer } from './packing';
import type { Tokenizer } from './tokenizer';

const PICKED_SHARE = 0.15;

/** Texts with some tokens hidden. The other fields are each [picks], a number that the batch's shape fixes. */
export interface MaskedBatch {
  inputs: EncoderInputs;
  positions: HostTensor<Int32Array>;
  labels: HostTensor<Int32Array>;
  /** Of each pick in the mean loss: 0 for those that only fill the shape. */
  weights: HostTensor<Float32Array>;
}

/** Picks 15% of the ordinary tokens. Of those, 80% become the mask token, 10% a random one, and 10% stay. */
export function maskTokens(packer: Packer, tokenizer: Tokenizer, random: Random): MaskedBatch {
  const inputs = packer.inputs();
  const ids = inputs.tokenIds.data;
  const ordinary = packer.spans
    .flatMap(({ start, length }) => Array.from({ length }, (_, offset) => start + offset))
    .filter((position) => !tokenizer.specialIds.has(ids[position]));
  const picked = random.shuffle(ordinary).slice(0, Math.ceil(PICKED_SHARE * ordinary.length));
  const slots = Math.ceil(PICKED_SHARE * ids.length);
  const [positions, labels] = [0, 1].map(() => hostTensor(new Int32Array(slots)));
  picked.forEach((position, pick) => {
    positions.data[pick] = position;
    labels.data[pick] = ids[position];
    const draw = random.next();
    if (draw < 0.9) ids[position] = draw < 0.8 ? tokenizer.maskId! : random.below(tokenizer.size);
  });
  return {
    inputs,
    positions,
    labels,
    weights: hostTensor(new Float32Array(slots).fill(1 / picked.length, 0, picked.length)),
  };
}

/** Predicts hidden tokens. Its output matrix is the encoder's word table, which `parameters` leaves out. */
export class MaskedLmHead implements Module {
  readonly parameters: Parameter[];
  private readonly dense: Linear;
  private readonly norm: LayerNorm;
  private readonly bias: Parameter;

  constructor(private readonly bert: Bert) {
    const { hidden_size: hidden, layer_norm_eps: epsilon, vocab_size: words } = bert.config;
    this.dense = new Linear('cls.predictions.transform.dense', hidden, hidden);
    this.norm = new LayerNorm('cls.predictions.transform', hidden, epsilon);
    this.bias = new Parameter('cls.predictions.bias', [words]);
    this.parameters = [...parametersOf(this.dense, this.norm), this.bias];
  }

  /** [picks, hidden] to [picks, vocabulary]. */
  logits(states: tf.Tensor): tf.Tensor {
    return linear(this.norm.apply(gelu(this.dense.apply(states))), this.bert.words.read(), this.bias.read());
  }

  /** The mean cross-entropy of the picks. `states` [picks, hidden] is for a method that runs the encoder its own way. */
  loss(batch: Tensors<MaskedBatch>, states = this.bert.encode(batch.inputs, { read: batch.positions })): tf.Tensor {
    return tf.sum(tf.mul(crossEntropy(this.logits(states), batch.labels), batch.weights));
  }
}
