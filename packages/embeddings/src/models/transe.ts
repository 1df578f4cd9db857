import * as tf from '@tensorflow/tfjs';
import type { ScoringModel } from '../scoring-model';
import { l1, l2 } from '../similarity';

/** TransE (Bordes et al., 2013): -‖h + r - t‖₁. */
export const transE: ScoringModel = {
  name: 'transe',
  similarity: l1,
  parts: 1,
  query: (anchor, relation) => tf.add(anchor, relation),
  inverse: (relation) => tf.neg(relation),
  relationQuery: (anchor, answer) => tf.sub(answer, anchor),
};

export const transEL2: ScoringModel = { ...transE, name: 'transe-l2', similarity: l2 };
