import * as tf from '@tensorflow/tfjs';
import type { Document } from 'keplm/core';
import { parametersOf, type Bert, type Encoder, type MaskedLmHead } from 'keplm/encoder';
import { crossEntropy, type Device, type Tensors } from 'keplm/engine';
import type { Metrics } from 'keplm/trainer';
import { epochsOver, heldOutSums, isRight, type LinkedMethod, type List } from '../shared';
import { BatchBuilder, type DkplmBatch, type EncodedTokens } from './batches';
import type { KnowledgeForm, Targets } from './form';
import type { DkplmSettings } from './settings';

type TextTensors = Tensors<Omit<DkplmBatch<unknown>, 'knowledge'>>;

/** [rows * length, hidden]: the embedding stage, with `pseudoTokens` [mentions, hidden] for the mentions' words. */
export function embedInjected(
  bert: Bert,
  { masked: { inputs }, spread }: TextTensors,
  pseudoTokens: tf.Tensor,
): tf.Tensor {
  const words = bert.words.rows(inputs.tokenIds);
  const kept = tf.mul(tf.reshape(words, [spread.shape[0], -1]), tf.sub(1, tf.sum(spread, 1, true)));
  return bert.embed(inputs, tf.reshape(tf.add(kept, tf.matMul(spread, pseudoTokens)), words.shape));
}

/** The last layer's states at the hidden tokens, and at the mentions' tokens. */
function readStates(bert: Bert, { masked, spanTokens }: TextTensors, embedded: tf.Tensor): tf.Tensor[] {
  const states = bert.runLayers(embedded, masked.inputs.mask, { read: tf.concat([masked.positions, spanTokens]) });
  return tf.split(states, [masked.positions.shape[0], spanTokens.shape[0]]);
}

export interface DkplmParts<Fact, Feed extends Targets> {
  encoder: Encoder;
  head: MaskedLmHead;
  form: KnowledgeForm<Fact, Feed>;
  training: List<Document>;
  valid: List<Document>;
  settings: DkplmSettings;
  device: Device;
}

/** DKPLM (Zhang et al., 2022): chosen mentions are replaced by pseudo tokens made of a fact, which is then decoded. */
export function dkplmMethod<Fact, Feed extends Targets>(
  parts: DkplmParts<Fact, Feed>,
): LinkedMethod<DkplmBatch<Feed>> & { encoded: EncodedTokens } {
  const { encoder, head, form, training, valid, settings, device } = parts;
  const { bert } = encoder;
  const { mlmWeight } = settings;
  bert.densePositions = true;
  const batches = new BatchBuilder(form, encoder.tokenizer, settings);

  function forward(batch: Tensors<DkplmBatch<Feed>>) {
    const knowledge = form.read(batch.knowledge);
    const [hidden, mentioned] = readStates(bert, batch, embedInjected(bert, batch, knowledge.pseudoTokens));
    const { targets, weights } = batch.knowledge as Tensors<Targets>;
    return { knowledge, hidden, decoded: knowledge.decode(mentioned, batch.spans), targets, weights };
  }

  function counts(batch: Tensors<DkplmBatch<Feed>>): Record<string, tf.Tensor> {
    const { masked, units, spans } = batch;
    const { knowledge, hidden, decoded, targets, weights } = forward(batch);
    const [picked, wanted] = [tf.sign(masked.weights), tf.sign(weights)];
    const [wordLogits, logits] = [head.logits(hidden), form.logits(decoded)];
    const unitsWith = (flags: tf.Tensor): tf.Tensor =>
      tf.sign(tf.unsortedSegmentSum(flags, units as tf.Tensor1D, units.shape[0]));
    const plain = (): tf.Tensor => knowledge.decode(readStates(bert, batch, bert.embed(masked.inputs))[1], spans);
    return {
      picked,
      mlmLoss: tf.mul(crossEntropy(wordLogits, masked.labels), picked),
      units: unitsWith(picked),
      wrongUnits: unitsWith(tf.mul(tf.sub(1, isRight(wordLogits, masked.labels)), picked)),
      wanted,
      decodingLoss: tf.mul(crossEntropy(logits, targets), wanted),
      decoded: tf.mul(isRight(logits, targets), wanted),
      ...(form.decodesOthers && { plain: tf.mul(isRight(form.logits(plain()), targets), wanted) }),
    };
  }

  function metricsOf(sums: Record<string, number>): Metrics {
    const share = (part: number, whole: number): number => part / Math.max(1, whole);
    const [mlmLoss, decodingLoss] = [share(sums.mlmLoss, sums.picked), share(sums.decodingLoss, sums.wanted)];
    return {
      loss: mlmWeight * mlmLoss + (1 - mlmWeight) * decodingLoss,
      mlmLoss,
      mlmAccuracy: share(sums.units - sums.wrongUnits, sums.units),
      decodedTokens: sums.wanted,
      ...(sums.wanted > 0 && { decodingLoss, decodingAccuracy: sums.decoded / sums.wanted }),
      ...(sums.wanted > 0 && form.decodesOthers && { plainAccuracy: sums.plain / sums.wanted }),
    };
  }

  const sums = heldOutSums<Document, DkplmBatch<Feed>, string>(
    { valid, build: (documents, random) => batches.build(documents, random, true), counts },
    settings,
    device,
  );
  return {
    parameters: parametersOf(bert, head, form),
    ...epochsOver(training, settings.batchSize, (documents, random) => batches.build(documents, random)),
    losses(batch) {
      const { knowledge, hidden, decoded, weights } = forward(batch);
      return { mlm: head.loss(batch.masked, hidden), decoding: tf.sum(tf.mul(knowledge.losses(decoded), weights)) };
    },
    lossWeights: { mlm: mlmWeight, decoding: 1 - mlmWeight },
    validation: { metric: 'loss', lowerIsBetter: true, run: async (control) => metricsOf(await sums(control)) },
    encoded: batches.encoded,
  };
}
