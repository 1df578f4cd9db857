import * as tf from '@tensorflow/tfjs';
import type { Random } from 'keplm/core';
import { Linear, parametersOf, randomize, type Encoder, type MaskedLmHead, type Module } from 'keplm/encoder';
import { crossEntropy, gelu, stopGradient, type Parameter, type Tensors } from 'keplm/engine';
import { MASKED } from '../shared';
import type { KgplmBatch } from './batches';
import { sampleRows } from './sample';

type Batch = Tensors<KgplmBatch>;

/** A new head has far more to learn than the pretrained layers under it. */
const NEW_HEAD = { rateScale: 10 };

export interface Outcome {
  /** [picks, vocabulary]: the generator's. */
  logits: tf.Tensor;
  /** [rows, length]: the tokens that the discriminator read. */
  replaced: tf.Tensor;
  /** [judged]: 1 throughout a false span. */
  labels: tf.Tensor;
  /** [judged]: the discriminator's logits of "replaced". */
  scores: tf.Tensor;
  /** [picks] and [judged] */
  losses: Record<'completion' | 'detection', tf.Tensor>;
}

/** [judged]: the sum of `values` [judged] over each span, at the span's number. */
export const sumBySpan = (values: tf.Tensor, { judged }: Batch): tf.Tensor =>
  tf.unsortedSegmentSum(values, judged.spans as tf.Tensor1D, values.shape[0]);

/** One encoder in two roles: a generator under the masked-LM head, and a discriminator under ELECTRA's. */
export class KgplmModel implements Module {
  readonly parameters: Parameter[];
  private readonly dense: Linear;
  private readonly output: Linear;
  /** [vocabulary], added to the logits before sampling. A table may have rows that are no token's. */
  private readonly sampleBias: Float32Array;

  constructor(
    private readonly encoder: Encoder,
    private readonly head: MaskedLmHead,
    random: Random,
  ) {
    const { bert, tokenizer } = encoder;
    const { hidden_size: hidden, vocab_size: words } = bert.config;
    this.dense = new Linear('kgplm.discriminator.dense', hidden, hidden, NEW_HEAD);
    this.output = new Linear('kgplm.discriminator.output', hidden, 1, NEW_HEAD);
    for (const module of [this.dense, this.output]) randomize(module, random);
    this.parameters = parametersOf(bert, head, this.dense, this.output);
    this.sampleBias = new Float32Array(words).fill(-MASKED, tokenizer.size);
    for (const id of tokenizer.specialIds) this.sampleBias[id] = -MASKED;
  }

  run(batch: Batch): Outcome {
    const { masked, noise, judged } = batch;
    const logits = this.head.logits(this.encoder.bert.encode(masked.inputs, { read: masked.positions }));
    const { replaced, labels } = noise
      ? this.writeSamples(batch, logits, noise)
      : { replaced: batch.replaced, labels: judged.overwritten };
    const scores = this.judge(batch, replaced);
    const detection = tf.sub(tf.softplus(scores), tf.mul(scores, labels));
    return { logits, replaced, labels, scores, losses: { completion: crossEntropy(logits, masked.labels), detection } };
  }

  /** [judged]: the logits of "replaced", where the batch's text is `tokenIds`. */
  judge({ masked, judged }: Batch, tokenIds: tf.Tensor): tf.Tensor {
    const states = this.encoder.bert.encode({ ...masked.inputs, tokenIds }, { read: judged.positions });
    return tf.reshape(this.output.apply(gelu(this.dense.apply(states))), [-1]);
  }

  private writeSamples(batch: Batch, logits: tf.Tensor, noise: tf.Tensor): Pick<Outcome, 'replaced' | 'labels'> {
    const { positions, spans, overwritten } = batch.judged;
    const samples = sampleRows(tf.add(stopGradient(logits), tf.tensor1d(this.sampleBias)), noise);
    const original = tf.reshape(batch.original, [-1]);
    const replaced = tf.gather(tf.concat([original, samples]), tf.reshape(batch.replaced, [-1]));
    const differs = tf.cast(tf.notEqual(tf.gather(replaced, positions), tf.gather(original, positions)), 'float32');
    const isFalse = tf.sign(tf.gather(sumBySpan(tf.mul(differs, overwritten), batch), spans));
    return { replaced: tf.reshape(replaced, batch.original.shape), labels: tf.mul(isFalse, overwritten) };
  }
}
