import * as tf from '@tensorflow/tfjs';
import type { ScoringModel } from '../scoring-model';
import { dot } from '../similarity';

const swapHalves = (x: tf.Tensor): tf.Tensor => tf.concat(tf.split(x, 2, 1).toReversed(), 1);

/** SimplE (Kazemi and Poole, 2018): ½(⟨h₁, r, t₂⟩ + ⟨t₁, r′, h₂⟩). An entity is (e₁, e₂) and a relation (r, r′). */
export const simplE: ScoringModel = {
  name: 'simple',
  similarity: dot,
  parts: 2,
  query: (anchor, relation) => tf.mul(swapHalves(tf.mul(anchor, relation)), 0.5),
  inverse: swapHalves,
  relationQuery: (anchor, answer) => tf.mul(tf.mul(anchor, swapHalves(answer)), 0.5),
};
