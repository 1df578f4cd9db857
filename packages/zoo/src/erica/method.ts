import * as tf from '@tensorflow/tfjs';
import { KgError, Random, type JobControl, type Reporter } from 'keplm/core';
import { parametersOf, type Bert, type Encoder } from 'keplm/encoder';
import { crossEntropy, type Device, type Tensors } from 'keplm/engine';
import { Framer } from 'keplm/tasks';
import type { Metrics } from 'keplm/trainer';
import { epochsOver, heldOutSums, isRight, poolSpans, type LinkedMethod, type List } from '../shared';
import { BatchBuilder, type EricaBatch } from './batches';
import { contestLogits } from './contests';
import type { EricaWindow } from './examples';
import { RelationIndex } from './order';
import { PassageMaker } from './passages';
import type { EricaSettings } from './settings';

export interface EricaParts extends JobControl {
  encoder: Encoder;
  training: List<EricaWindow>;
  valid: List<EricaWindow>;
  /** By id. A relation without one is asked about by its id. */
  relationNames: ReadonlyMap<string, string>;
  settings: EricaSettings;
  device: Device;
  reporter: Reporter;
}

const OBJECTIVES = ['entity', 'relation'] as const;
const objectiveOf = ({ pairs }: Tensors<EricaBatch>): string => (pairs ? 'relation' : 'entity');

/** The last layer at the hidden tokens, and the vectors that contest: [entities, hidden] or [pairs, 2 * hidden]. */
export function readVectors(
  bert: Bert,
  { masked, mentionTokens, shares, pairs }: Tensors<EricaBatch>,
): Record<'hidden' | 'vectors', tf.Tensor> {
  const states = bert.encode(masked.inputs, { read: tf.concat([masked.positions, mentionTokens]) });
  const [hidden, mentioned] = tf.split(states, [masked.positions.size, mentionTokens.size]);
  const entities = poolSpans(mentioned, shares);
  return { hidden, vectors: pairs ? tf.reshape(tf.gather(entities, pairs), [pairs.size / 2, -1]) : entities };
}

function metricsOf(sums: Record<string, number>): Metrics {
  const mlmLoss = sums.mlmLoss / Math.max(1, sums.picked);
  const metrics: Metrics = { loss: 0, mlmLoss };
  for (const objective of OBJECTIVES) {
    const contests = (metrics[`${objective}Contests`] = sums[`${objective}Contests`] ?? 0);
    if (contests === 0) continue;
    for (const name of ['Loss', 'Accuracy', 'Chance']) metrics[objective + name] = sums[objective + name] / contests;
    metrics.loss += metrics[`${objective}Loss`] + mlmLoss;
  }
  return { ...metrics, loss: metrics.loss || mlmLoss };
}

/** Of as many windows as this, some must give an objective something to learn. */
const WINDOWS_TRIED = 256;

/** Says which objective the corpus cannot serve, and refuses one that would leave only masked LM. */
async function checkObjectives(batches: BatchBuilder, index: RelationIndex, parts: EricaParts): Promise<void> {
  const { training, settings, reporter } = parts;
  const random = new Random(settings.seed);
  const sample = Array.from(index.order(random).subarray(0, WINDOWS_TRIED), (at) => training.get(at));
  const served = new Set<boolean>();
  for (let first = 0; first < sample.length && served.size < 2; first += settings.batchSize)
    for (const { pairs, contests } of await batches.heldOut(sample.slice(first, first + settings.batchSize), random))
      if (contests.weights.data.some(Boolean)) served.add(pairs !== undefined);
  const needs = ['a window with a fact and a third entity', 'two facts of one relation in a pass'];
  if (served.size === 0)
    throw new KgError('KG_BAD_INPUT', `ERICA needs ${needs.join(', or ')}`, 'Give a --corpus or a --store with more');
  if (!served.has(false)) reporter.message(`Entity discrimination needs ${needs[0]}, and a sample has none.`);
  if (!served.has(true)) reporter.message(`Relation discrimination needs ${needs[1]}, and a sample has none.`);
}

/** ERICA (Qin et al., 2021): entity discrimination and relation discrimination, each beside masked LM. */
export async function ericaMethod(parts: EricaParts): Promise<LinkedMethod<EricaBatch>> {
  const { encoder, training, valid, relationNames, settings, device, reporter } = parts;
  const { bert, tokenizer } = encoder;
  bert.densePositions = true;
  const head = encoder.ensureMaskedLmHead(new Random(settings.seed), reporter);
  const index = await RelationIndex.of(training, parts);
  const unnamed = index.relations.filter((relation) => !relationNames.has(relation));
  if (unnamed.length > 0) {
    const count = `${unnamed.length} of ${index.relations.length} relations`;
    reporter.message(`No --store names ${count}, so questions use their ids, such as "${unnamed[0]}".`);
  }
  const framer = await Framer.create(tokenizer, settings.maxLength);
  const passages = new PassageMaker(framer, (relation) => relationNames.get(relation) ?? relation);
  const batches = new BatchBuilder(passages, tokenizer, settings);
  await checkObjectives(batches, index, parts);

  function forward(batch: Tensors<EricaBatch>): Record<'hidden' | 'logits' | 'losses', tf.Tensor> {
    const { hidden, vectors } = readVectors(bert, batch);
    const logits = contestLogits(vectors, batch.contests, settings.temperature);
    return { hidden, logits, losses: crossEntropy(logits, batch.contests.answers) };
  }

  function counts(batch: Tensors<EricaBatch>): Record<string, tf.Tensor> {
    const { masked, contests } = batch;
    const { hidden, logits, losses } = forward(batch);
    const [picked, anchors, objective] = [tf.sign(masked.weights), tf.sign(contests.weights), objectiveOf(batch)];
    return {
      picked,
      mlmLoss: tf.mul(crossEntropy(head.logits(hidden), masked.labels), picked),
      [`${objective}Contests`]: anchors,
      [`${objective}Loss`]: tf.mul(losses, anchors),
      [`${objective}Accuracy`]: tf.mul(isRight(logits, contests.answers), anchors),
      [`${objective}Chance`]: tf.div(anchors, tf.maximum(tf.sum(contests.entrants, 1), 1)),
    };
  }

  const sums = heldOutSums<EricaWindow, EricaBatch, string>(
    { valid, build: (windows, random) => batches.heldOut(windows, random), counts },
    settings,
    device,
  );
  return {
    parameters: parametersOf(bert, head),
    ...epochsOver(
      training,
      settings.batchSize,
      (windows, random) => batches.training(windows, random),
      (random) => index.order(random),
    ),
    losses(batch) {
      const { hidden, losses } = forward(batch);
      const contest = tf.sum(tf.mul(losses, batch.contests.weights));
      return { mlm: head.loss(batch.masked, hidden), [objectiveOf(batch)]: contest };
    },
    validation: { metric: 'loss', lowerIsBetter: true, run: async (control) => metricsOf(await sums(control)) },
  };
}
