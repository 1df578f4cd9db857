import * as tf from '@tensorflow/tfjs';
import type { ScoringModel } from '../scoring-model';
import { dot } from '../similarity';

/** DistMult (Yang et al., 2015): ⟨h, r, t⟩. */
export const distMult: ScoringModel = {
  name: 'distmult',
  similarity: dot,
  parts: 1,
  query: (anchor, relation) => tf.mul(anchor, relation),
  inverse: (relation) => relation,
  relationQuery: (anchor, answer) => tf.mul(anchor, answer),
};
