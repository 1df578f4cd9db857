import * as tf from '@tensorflow/tfjs';
import type { LinkScorer } from 'keplm/core';
import { hostTensor, type Device, type HostTensor, type Parameter } from 'keplm/engine';
import type { ScoringModel } from './scoring-model';

const toUnitLength = (vectors: tf.Tensor): tf.Tensor =>
  tf.mul(vectors, tf.rsqrt(tf.add(tf.sum(tf.square(vectors), 1, true), 1e-30)));

/**
 * Scores how alike a candidate is to the anchor, whatever the relation: by the model's own distance, or by cosine
 * where it uses a product, which would otherwise favour long vectors.
 */
export function likenessScorer(device: Device, { similarity }: ScoringModel, entities: Parameter): LinkScorer {
  const vectors = (ids: tf.Tensor): tf.Tensor =>
    similarity.name === 'dot' ? toUnitLength(entities.rows(ids)) : entities.rows(ids);
  const program = device.compile<Record<'anchors' | 'candidates', HostTensor>, 'scores'>(({ anchors, candidates }) => ({
    scores: similarity.matrix(vectors(anchors), vectors(candidates)),
  }));
  return {
    score: async ({ anchors }, candidates) =>
      (await program.run({ anchors: hostTensor(anchors), candidates: hostTensor(candidates) })).scores,
  };
}
