import * as tf from '@tensorflow/tfjs';
import type { ScoringModel } from '../scoring-model';
import { modulus } from '../similarity';
import { COMPLEX, conjugate, multiply } from './algebra';

/** RotatE (Sun et al., 2019): -Σ|h e^(iθ) - t|. A relation is stored as its angles θ. */
export const rotatE: ScoringModel = {
  name: 'rotate',
  similarity: modulus,
  parts: 2,
  hypercomplex: true,
  query: (anchor, rotation) => multiply(COMPLEX, anchor, rotation),
  inverse: (rotation) => conjugate(COMPLEX, rotation),
  relations: {
    width: (dim) => dim / 2,
    initialBound: Math.PI,
    // An angle has much further to go than an entity's coordinate.
    rateScale: 20,
    prepare: (angles) => tf.concat([tf.cos(angles), tf.sin(angles)], 1),
  },
};
