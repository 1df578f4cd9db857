import * as tf from '@tensorflow/tfjs';
import { KgError, type Document, type Random } from 'keplm/core';
import {
  LayerNorm,
  Linear,
  parametersOf,
  randomize,
  type Encoder,
  type MaskedLmHead,
  type Module,
} from 'keplm/encoder';
import { crossEntropy, gelu, linear, Parameter, type Device, type Tensors } from 'keplm/engine';
import type { Metrics } from 'keplm/trainer';
import { epochsOver, heldOutSums, isRight, type LinkedMethod, type LinkedSettings, type List } from '../shared';
import { ENTITY_WIDTH, NEW_WEIGHTS, type EntityAttention } from './attention';
import { buildPasses, candidateCount, namedWindows, type BatchSource, type EntityBertBatch } from './batches';

/** Says which name a token lies in. Its output matrix is the names' own table, which `parameters` leaves out. */
class NameHead implements Module {
  readonly parameters: Parameter[];
  private readonly dense: Linear;
  private readonly norm = new LayerNorm('entity_head', ENTITY_WIDTH, 1e-12);
  private readonly biases: Parameter;

  constructor(
    private readonly table: Parameter,
    hidden: number,
    random: Random,
  ) {
    this.dense = new Linear('entity_head.dense', hidden, ENTITY_WIDTH, NEW_WEIGHTS);
    randomize(this.dense, random);
    this.biases = new Parameter('entity_head.bias', [table.shape[0], 1], { ...NEW_WEIGHTS, decays: false });
    this.parameters = [...parametersOf(this.dense, this.norm), this.biases];
  }

  /** [tokens, hidden] to [tokens, candidates]. */
  logits(states: tf.Tensor, candidates: tf.Tensor): tf.Tensor {
    const biases = tf.reshape(this.biases.rows(candidates), [-1]);
    return linear(this.norm.apply(gelu(this.dense.apply(states))), this.table.rows(candidates), biases);
  }
}

export interface EntityBertParts {
  encoder: Encoder;
  head: MaskedLmHead;
  attention: EntityAttention;
  training: List<Document>;
  valid: List<Document>;
  settings: LinkedSettings;
  device: Device;
}

const WINDOWS_AT_ONCE = 256;

async function checkMatched(training: List<Document>, source: BatchSource): Promise<void> {
  for (let first = 0; first < training.length; first += WINDOWS_AT_ONCE) {
    const length = Math.min(WINDOWS_AT_ONCE, training.length - first);
    const documents = Array.from({ length }, (_, at) => training.get(first + at));
    if ((await namedWindows(documents, source)).some(({ names }) => names.some(Boolean))) return;
  }
  const problem = "No name of the lexicon lies in the training text, between the encoder's tokens";
  throw new KgError(
    'KG_BAD_INPUT',
    problem,
    'Give a --lexicon of its names, one on each line, and an encoder for its language',
  );
}

/** Entity-BERT (Jia et al., 2020): masked LM with entity attention, and every token in a name says which that is. */
export async function entityBertMethod(parts: EntityBertParts, random: Random): Promise<LinkedMethod<EntityBertBatch>> {
  const { encoder, head, attention, training, valid, settings, device } = parts;
  const { bert, tokenizer } = encoder;
  bert.densePositions = true;
  const source = { lexicon: attention.lexicon, tokenizer, settings };
  await checkMatched(training, source);
  const nameHead = new NameHead(attention.table, bert.config.hidden_size, random);
  const build = (documents: Document[], random: Random): Promise<EntityBertBatch[]> =>
    buildPasses(documents, source, random);

  function forward({ masked, names, positions, candidates }: Tensors<EntityBertBatch>) {
    const states = attention.encode(masked.inputs, names, tf.concat([masked.positions, positions]));
    const [hidden, named] = tf.split(states, [masked.positions.shape[0], positions.shape[0]]);
    return { hidden, nameLogits: nameHead.logits(named, candidates) };
  }

  function counts(batch: Tensors<EntityBertBatch>): Record<string, tf.Tensor> {
    const { masked, names, labels, weights } = batch;
    const { hidden, nameLogits } = forward(batch);
    const wordLogits = head.logits(hidden);
    const [picked, named] = [tf.sign(masked.weights), tf.sign(weights)];
    const pickedInName = tf.mul(picked, tf.sign(tf.gather(tf.cast(names, 'float32'), masked.positions)));
    const isRestored = isRight(wordLogits, masked.labels);
    return {
      picked,
      mlmLoss: tf.mul(crossEntropy(wordLogits, masked.labels), picked),
      restored: tf.mul(isRestored, picked),
      pickedInName,
      restoredInName: tf.mul(isRestored, pickedInName),
      named,
      entityLoss: tf.mul(crossEntropy(nameLogits, labels), named),
      classified: tf.mul(isRight(nameLogits, labels), named),
    };
  }

  function metricsOf(sums: Record<string, number>): Metrics {
    const [mlmLoss, entityLoss] = [sums.mlmLoss / Math.max(1, sums.picked), sums.entityLoss / Math.max(1, sums.named)];
    const entityChance = 1 / candidateCount(source);
    return {
      loss: mlmLoss + entityLoss,
      mlmLoss,
      mlmAccuracy: sums.restored / Math.max(1, sums.picked),
      ...(sums.pickedInName > 0 && { mlmAccuracyInNames: sums.restoredInName / sums.pickedInName }),
      entityTokens: sums.named,
      ...(sums.named > 0 && { entityLoss, entityAccuracy: sums.classified / sums.named, entityChance }),
    };
  }

  const sums = heldOutSums<Document, EntityBertBatch, string>({ valid, build, counts }, settings, device);
  return {
    parameters: parametersOf(bert, head, attention, nameHead),
    ...epochsOver(training, settings.batchSize, build),
    losses(batch) {
      const { hidden, nameLogits } = forward(batch);
      const entity = tf.sum(tf.mul(crossEntropy(nameLogits, batch.labels), batch.weights));
      return { mlm: head.loss(batch.masked, hidden), entity };
    },
    validation: { metric: 'loss', lowerIsBetter: true, run: async (control) => metricsOf(await sums(control)) },
  };
}
