import * as tf from '@tensorflow/tfjs';
import type { Document } from 'keplm/core';
import type { StringCounts } from 'keplm/corpus';
import { parametersOf, type MaskedLmHead } from 'keplm/encoder';
import { crossEntropy, type Device, type Tensors } from 'keplm/engine';
import type { Metrics } from 'keplm/trainer';
import { epochsOver, heldOutSums, Proposal, sampledSoftmax, type LinkedMethod, type List } from '../shared';
import { LukeBatches, type LukeBatch, type LukeTokens } from './batches';
import type { EntityHead, Luke } from './model';
import type { LukeSettings } from './settings';
import { SPECIAL_ENTITIES, type EntityVocabulary } from './vocabulary';

export interface LukeParts {
  luke: Luke;
  wordHead: MaskedLmHead;
  entityHead: EntityHead;
  training: List<Document>;
  valid: List<Document>;
  /** In the training windows, by title. */
  mentions: StringCounts;
  settings: LukeSettings;
  device: Device;
}

/** They have far more to learn than the pretrained layers. */
const RATE_SCALE = 10;

function* mentionedRows(mentions: StringCounts, { rows }: EntityVocabulary): Generator<number> {
  for (const [title, count] of mentions)
    for (let at = rows.has(title) ? count : 0; at > 0; at--) yield rows.get(title)!;
}

function commonestRow(mentions: StringCounts, { rows }: EntityVocabulary): number {
  let best = { row: 0, count: 0 };
  for (const [title, count] of mentions)
    if (count > best.count && rows.has(title)) best = { row: rows.get(title)!, count };
  return best.row;
}

/** LUKE's pretraining: masked LM over whole words, and the prediction of hidden entities. */
export function lukeMethod(parts: LukeParts): LinkedMethod<LukeBatch> & { encoded: LukeTokens } {
  const { luke, wordHead, entityHead, training, valid, mentions, settings, device } = parts;
  const { bert, tokenizer } = luke.encoder;
  const { vocabulary } = luke.config;
  bert.densePositions = true;
  for (const parameter of [luke.table, luke.widening ?? [], entityHead.parameters].flat())
    parameter.rateScale = RATE_SCALE;
  // A head that has just been made must learn even so.
  if (settings.freezeEncoder)
    for (const parameter of parametersOf(bert, wordHead.isTrained ? wordHead : undefined)) parameter.frozen = true;
  const proposal = new Proposal(vocabulary.size, mentionedRows(mentions, vocabulary));
  const batches = new LukeBatches(tokenizer, vocabulary, proposal, settings);
  const commonest = commonestRow(mentions, vocabulary);

  /** The last layer's states at the hidden words, and at the hidden entities. */
  function hiddenStates({ words, entities }: Tensors<LukeBatch>): tf.Tensor[] {
    const states = luke.encode(words.inputs, tf.concat([words.positions, entities.positions]));
    return tf.split(states, [words.positions.shape[0], entities.positions.shape[0]]);
  }

  function entityLoss(states: tf.Tensor, { entities: { labels, weights }, negatives }: Tensors<LukeBatch>): tf.Tensor {
    // Each logit is lowered by its log-chance, which is thus also the place for the head's bias.
    const biased = {
      ids: negatives.ids,
      logChances: tf.sub(negatives.logChances, entityHead.bias.rows(negatives.ids)),
      targetLogChances: tf.sub(negatives.targetLogChances, entityHead.bias.rows(labels)),
    };
    return tf.sum(tf.mul(sampledSoftmax(entityHead.transform(states), luke.table, labels, biased), weights));
  }

  function counts(batch: Tensors<LukeBatch>): Record<string, tf.Tensor> {
    const { words, entities } = batch;
    const [wordStates, entityStates] = hiddenStates(batch);
    const [picked, wanted] = [tf.sign(words.weights), tf.sign(entities.weights)];
    const logits = entityHead.logits(entityStates);
    const hits = (guesses: tf.Tensor): tf.Tensor =>
      tf.mul(tf.cast(tf.equal(entities.labels, guesses), 'float32'), wanted);
    return {
      picked,
      mlmLoss: tf.mul(crossEntropy(wordHead.logits(wordStates), words.labels), picked),
      wanted,
      entityLoss: tf.mul(crossEntropy(logits, entities.labels), wanted),
      right: hits(tf.argMax(logits, 1)),
      commonest: hits(tf.scalar(commonest, 'int32')),
    };
  }

  function metricsOf(sums: Record<string, number>): Metrics {
    const { wanted } = sums;
    const [mlmLoss, entityLoss] = [sums.mlmLoss / Math.max(1, sums.picked), sums.entityLoss / Math.max(1, wanted)];
    const ofEntities = {
      entityLoss,
      entityAccuracy: sums.right / wanted,
      commonestAccuracy: sums.commonest / wanted,
      chanceAccuracy: 1 / (vocabulary.size - SPECIAL_ENTITIES.length),
    };
    return { loss: mlmLoss + entityLoss, mlmLoss, hiddenEntities: wanted, ...(wanted > 0 && ofEntities) };
  }

  const sums = heldOutSums<Document, LukeBatch, string>(
    { valid, build: (documents, random) => batches.build(documents, random, true), counts },
    settings,
    device,
  );
  return {
    parameters: parametersOf(bert, luke, wordHead, entityHead),
    ...epochsOver(training, settings.batchSize, (documents, random) => batches.build(documents, random)),
    losses(batch) {
      const [wordStates, entityStates] = hiddenStates(batch);
      return { mlm: wordHead.loss(batch.words, wordStates), entity: entityLoss(entityStates, batch) };
    },
    validation: { metric: 'loss', lowerIsBetter: true, run: async (control) => metricsOf(await sums(control)) },
    encoded: batches.encoded,
  };
}
