import * as tf from '@tensorflow/tfjs';
import { Random, type IndexedGraph } from 'keplm/core';
import { packTightly, pooledBatch, saveEncoder, trainingMemory, type Encoder, type PooledBatch } from 'keplm/encoder';
import { crossEntropy, hostTensor, type Device, type HostTensor } from 'keplm/engine';
import type { EntityPair } from 'keplm/evaluation';
import { RUNTIME_BYTES, type Method, type PlannedBatch, type Run } from 'keplm/trainer';
import { batchLimit, ClassifierScores, SequenceClassifier, slotsFor } from './classifier';
import { ExampleSampler, type Examples } from './examples';
import { classesOf, kgBertTexts } from './model';
import { Sequences } from './sequences';
import type { KgBertSettings } from './settings';
import { VALIDATIONS } from './validation';

export interface KgBertBatch {
  texts: PooledBatch;
  /** [slots], as are the weights, which are 0 for a slot with no text. */
  labels: HostTensor<Int32Array>;
  weights: HostTensor<Float32Array>;
}

/** A larger step is made of several passes, so that memory does not grow with the batch size. */
const PASS_TOKENS = 2048;

/** Bytes that training needs, part by part. */
export function kgBertMemory(
  encoder: Encoder,
  { entities, triples }: IndexedGraph,
  settings: KgBertSettings,
): Record<string, number> {
  const { batchSize, maxLength } = settings;
  const largest = batchLimit(Math.min(PASS_TOKENS, batchSize * maxLength), maxLength);
  // A triple's three indexes, its place in the epoch and its slots in the set of facts.
  const graph = 10 * triples.train.length + 60 * entities.ids.length + (entities.descriptions?.bytes.length ?? 0);
  return { ...trainingMemory(encoder, largest), graph, runtime: RUNTIME_BYTES };
}

/**
 * KG-BERT (Yao, Mao and Luo, 2019): a sequence classifier that reads a whole triple and says whether it is true, or
 * reads two entities and names their relation. docs/kg-bert.md lists the departures from the paper.
 */
export function kgBertMethod(
  encoder: Encoder,
  graph: IndexedGraph,
  run: Run<KgBertSettings>,
  device: Device,
): Method<KgBertBatch> {
  const { settings } = run;
  const { task, batchSize, maxLength } = settings;
  encoder.bert.dropout = { hidden: settings.dropout, attention: settings.dropout };
  const classifier = new SequenceClassifier(encoder, classesOf(task, graph), new Random(settings.seed));
  const sequences = new Sequences(encoder, kgBertTexts(graph, settings), maxLength);
  const sampler = new ExampleSampler(graph, settings.negatives);

  async function passesOf({ triples, labels: truths }: Examples): Promise<KgBertBatch[]> {
    const pairs = truths.map((_, row): EntityPair => [triples[3 * row], triples[3 * row + 2]]);
    const [tokens, labels] =
      task === 'relation'
        ? [await sequences.ofPairs(pairs), truths.map((_, row) => triples[3 * row + 1])]
        : [await sequences.ofTriples(triples), truths];
    return Array.from(packTightly(tokens, batchLimit(PASS_TOKENS, maxLength)), ({ packer, indexes }) => {
      const slots = slotsFor(indexes.length);
      const ordered = new Int32Array(slots);
      ordered.set(indexes.map((index) => labels[index]));
      return {
        texts: pooledBatch(packer, 'cls', slots),
        labels: hostTensor(ordered),
        weights: hostTensor(new Float32Array(slots).fill(1 / tokens.length, 0, indexes.length)),
      };
    });
  }

  return {
    parameters: classifier.parameters,
    optimizer: { kind: 'adam', betas: [0.9, 0.98], epsilon: 1e-6, weightDecay: 0.01, clipNorm: 1 },
    examplesPerEpoch: sampler.perEpoch,
    *epoch(order): Generator<PlannedBatch<KgBertBatch>> {
      const draw = sampler.epoch(order);
      for (let from = 0; from < sampler.perEpoch; from += batchSize) {
        const to = Math.min(from + batchSize, sampler.perEpoch);
        yield { examples: to - from, build: (random) => passesOf(draw(from, to, random)) };
      }
    },
    losses: ({ texts, labels, weights }) => ({
      [task]: tf.sum(tf.mul(crossEntropy(classifier.logits(texts), labels), weights)),
    }),
    validation:
      graph.triples.valid.length > 0
        ? VALIDATIONS[task](new ClassifierScores(device, classifier, sequences), graph)
        : undefined,
    exportModel: () => saveEncoder(encoder, run.path('encoder')),
  };
}
