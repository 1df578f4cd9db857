import * as tf from '@tensorflow/tfjs';
import type { IndexedGraph, Random } from 'keplm/core';
import {
  crossEntropy,
  dropout,
  hostTensor,
  replaceColumns,
  type Device,
  type HostTensor,
  type Tensors,
} from 'keplm/engine';
import { directedQueries, linkValidator } from 'keplm/evaluation';
import type { Method, Validation } from 'keplm/trainer';
import type { Embeddings } from './embeddings';
import { n3, RANKING_LOSSES } from './losses';
import { NegativeSampler, type SharedNegatives } from './negative-sampler';
import type { EmbeddingSettings } from './settings';

export interface EmbeddingBatch extends Record<'anchors' | 'relations' | 'answers', HostTensor> {
  /** Absent in 1-vs-all training. */
  shared?: Record<keyof SharedNegatives, HostTensor>;
}

/** How many entities each query is scored against, its answer included. */
export function candidateCount({ negatives }: EmbeddingSettings, entityCount: number): number {
  return negatives === 'all' ? entityCount : Math.min(entityCount, negatives + 1);
}

export function embeddingLosses(
  { model, entities, relations }: Embeddings,
  settings: EmbeddingSettings,
  batch: Tensors<EmbeddingBatch>,
): Record<string, tf.Tensor> {
  const { similarity } = model;
  const { shared } = batch;
  const stored = {
    anchor: entities.rows(batch.anchors),
    relation: relations.lookUp(batch.relations),
    answer: entities.rows(batch.answers),
  };
  const [anchor, answer] = [stored.anchor, stored.answer].map((vectors) => dropout(vectors, settings.dropout));
  const query = model.query(anchor, dropout(stored.relation, settings.relationDropout)); // [batch, dim]

  let scores = similarity.matrix(
    query,
    dropout(shared ? entities.rows(shared.candidates) : entities.read(), settings.dropout),
  );
  if (shared) {
    if (settings.loss === 'cross-entropy') scores = tf.add(scores, shared.corrections);
    scores = replaceColumns(scores, shared.labels, similarity.paired(query, answer));
  }
  const losses: Record<string, tf.Tensor> = {
    link: RANKING_LOSSES[settings.loss](scores, shared?.labels ?? batch.answers, settings),
  };

  if (settings.relationWeight > 0) {
    losses.relation = tf.mean(
      crossEntropy(similarity.matrix(model.relationQuery!(anchor, answer), relations.all()), batch.relations),
    );
  }
  if (settings.n3 > 0) {
    const penalized = [stored.anchor, stored.answer, ...(model.relations ? [] : [stored.relation])];
    losses.n3 = penalized
      .map((vectors) => n3(vectors, model.hypercomplex ? model.parts : 1))
      .reduce((sum, term) => tf.add(sum, term));
  }
  return losses;
}

/** Validation scores no more query-candidate pairs than this, by sampling queries on a large graph. */
const VALIDATION_PAIRS = 4e8;

function validationOf(embeddings: Embeddings, graph: IndexedGraph, device: Device): Validation | undefined {
  if (graph.triples.valid.length === 0) return undefined;
  const validate = linkValidator(graph, Math.max(500, Math.floor(VALIDATION_PAIRS / 2 / graph.entities.ids.length)));
  const scorer = embeddings.scorer(device);
  return { metric: 'mrr', run: (control) => validate(scorer, control) };
}

/** An epoch asks each training triple in both directions, in random order. */
export function embeddingMethod(
  embeddings: Embeddings,
  graph: IndexedGraph,
  settings: EmbeddingSettings,
  device: Device,
): Method<EmbeddingBatch> {
  const { train } = graph.triples;
  const entityCount = graph.entities.ids.length;
  const examplesPerEpoch = (2 * train.length) / 3;
  const candidates = candidateCount(settings, entityCount);
  const sampler =
    candidates < entityCount ? new NegativeSampler(train, entityCount, settings.frequentShare) : undefined;
  const toFeeds = <Name extends string>(arrays: Record<Name, Int32Array | Float32Array>): Record<Name, HostTensor> =>
    Object.fromEntries(
      Object.entries<Int32Array | Float32Array>(arrays).map(([name, data]) => [name, hostTensor(data)]),
    ) as Record<Name, HostTensor>;
  const build = (chosen: Int32Array, random: Random): EmbeddingBatch => {
    const queries = directedQueries(train, graph.relations.ids.length, chosen);
    return { ...toFeeds(queries), shared: sampler && toFeeds(sampler.draw(queries.answers, candidates - 1, random)) };
  };
  return {
    parameters: embeddings.parameters,
    optimizer: { kind: settings.optimizer },
    examplesPerEpoch,
    *epoch(random) {
      const order = random.permutation(examplesPerEpoch);
      for (let first = 0; first < order.length; first += settings.batchSize) {
        const chosen = order.subarray(first, first + settings.batchSize);
        yield { examples: chosen.length, build: (random) => build(chosen, random) };
      }
    },
    losses: (batch) => embeddingLosses(embeddings, settings, batch),
    lossWeights: { relation: settings.relationWeight, n3: settings.n3 },
    validation: validationOf(embeddings, graph, device),
  };
}
