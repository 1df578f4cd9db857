import type * as tf from '@tensorflow/tfjs';
import type { Similarity } from './similarity';

/**
 * A scoring function, defined once: s(h, r, t) = similarity(query(h, r), t). Training, ranking, prediction and
 * description encoders all use this definition. Every tensor is [batch, width].
 */
export interface ScoringModel {
  name: string;
  similarity: Similarity;
  /** An entity vector is this many equal parts, one after the other, so its dimension must be a multiple. */
  parts: number;
  /** The parts are the components of complex numbers or quaternions, whose moduli N3 penalises. */
  hypercomplex?: boolean;
  query(anchor: tf.Tensor, relation: tf.Tensor): tf.Tensor;
  /** The relation that gives (t, inverse, h) the score of (h, relation, t), for head queries without reciprocals. */
  inverse(relation: tf.Tensor): tf.Tensor;
  /** A vector whose similarity to a relation is s(anchor, relation, answer). Relation prediction needs it. */
  relationQuery?(anchor: tf.Tensor, answer: tf.Tensor): tf.Tensor;
  /** For relations that are not used as stored. N3 leaves them alone, as their size means nothing. */
  relations?: {
    /** Stored values for each, given the entity dimension. */
    width(dim: number): number;
    /** Stored values start uniform within ± this. */
    initialBound: number;
    /** Multiplies their learning rate. */
    rateScale?: number;
    /** From stored rows to what `query`, `inverse` and `relationQuery` work with. */
    prepare(stored: tf.Tensor): tf.Tensor;
  };
}
