import * as tf from '@tensorflow/tfjs';
import type { IndexedGraph, LinkScorer } from 'keplm/core';
import { crossEntropy, dropout, repeatRows, replaceCells, type Device, type Tensors } from 'keplm/engine';
import { linkValidator } from 'keplm/evaluation';
import type { Method, Validation } from 'keplm/trainer';
import { epochPlanner, type EmbeddingBatch } from './batches';
import type { Embeddings } from './embeddings';
import { n3, RANKING_LOSSES } from './losses';
import type { EmbeddingSettings } from './settings';

/** Each loss is a mean over the step's examples. */
export function embeddingLosses(
  { model, entities, relations }: Embeddings,
  settings: EmbeddingSettings,
  batch: Tensors<EmbeddingBatch>,
): Record<string, tf.Tensor> {
  const { similarity } = model;
  const { shared, targets } = batch;
  const thinned = (vectors: tf.Tensor): tf.Tensor => dropout(vectors, settings.dropout);
  const examples = batch.answers.size;
  const [anchors, answers, links] = [
    entities.rows(batch.anchors),
    entities.rows(batch.answers),
    relations.lookUp(batch.relations),
  ];
  const queries = model.query(thinned(anchors), dropout(links, settings.relationDropout)); // [rows, dim]

  let scores = similarity.matrix(queries, thinned(shared ? entities.rows(shared.candidates) : entities.read()));
  if (shared) {
    const { corrections, sides } = shared;
    if (settings.loss === 'cross-entropy') scores = tf.add(scores, sides ? tf.gather(corrections, sides) : corrections);
    scores = replaceCells(
      scores,
      targets.cells,
      similarity.paired(repeatRows(queries, targets.rows), thinned(answers)),
    );
  }
  const losses: Record<string, tf.Tensor> = { link: RANKING_LOSSES[settings.loss](scores, targets, settings) };
  const perExample = (rowLosses: tf.Tensor): tf.Tensor => tf.div(tf.sum(tf.mul(rowLosses, targets.counts)), examples);

  if (settings.relationWeight > 0) {
    const pairs = model.relationQuery!(thinned(anchors), thinned(entities.rows(batch.someAnswers)));
    losses.relation = perExample(crossEntropy(similarity.matrix(pairs, relations.all()), batch.relations));
  }
  if (settings.n3 > 0) {
    const penalty = (vectors: tf.Tensor): tf.Tensor => n3(vectors, model.hypercomplex ? model.parts : 1);
    const ofRows = model.relations ? penalty(anchors) : tf.add(penalty(anchors), penalty(links));
    losses.n3 = tf.add(perExample(ofRows), tf.mean(penalty(answers)));
  }
  if (batch.share) for (const [name, loss] of Object.entries(losses)) losses[name] = tf.mul(loss, batch.share);
  return losses;
}

/** Validation scores no more query-candidate pairs than this, by sampling queries on a large graph. */
const VALIDATION_PAIRS = 3e8;

export function validationOf(scorer: LinkScorer, graph: IndexedGraph): Validation | undefined {
  if (graph.triples.valid.length === 0) return undefined;
  const validate = linkValidator(graph, Math.max(500, Math.floor(VALIDATION_PAIRS / 2 / graph.entities.ids.length)));
  return { metric: 'mrr', run: (control) => validate(scorer, control) };
}

/** What is learned, however the entity table is held. */
export function embeddingObjective(
  embeddings: Embeddings,
  graph: IndexedGraph,
  settings: EmbeddingSettings,
): Omit<Method<EmbeddingBatch>, 'parameters' | 'epoch'> {
  return {
    optimizer: { kind: settings.optimizer },
    examplesPerEpoch: (2 * graph.triples.train.length) / 3,
    dividesSteps: true,
    losses: (batch) => embeddingLosses(embeddings, settings, batch),
    lossWeights: { relation: settings.relationWeight, n3: settings.n3 },
  };
}

export function embeddingMethod(
  embeddings: Embeddings,
  graph: IndexedGraph,
  settings: EmbeddingSettings,
  device: Device,
): Method<EmbeddingBatch> {
  return {
    ...embeddingObjective(embeddings, graph, settings),
    parameters: embeddings.parameters,
    epoch: epochPlanner(graph, settings),
    validation: validationOf(embeddings.scorer(device), graph),
  };
}
