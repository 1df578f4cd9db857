import * as tf from '@tensorflow/tfjs';
import {
  HeadLayout,
  Linear,
  parametersOf,
  type AttentionContext,
  type AttentionProjection,
  type QueryKeyValue,
} from 'keplm/encoder';
import type { Parameter, Tensors } from 'keplm/engine';
import { byKind, inRows, interleave, type TokenKinds } from './kinds';

/** The first letter is the kind of the token that attends. */
export const EXTRA_QUERIES = ['w2e_query', 'e2w_query', 'e2e_query'];

/**
 * [rows, heads * slots, length]: each row's tokens' queries times its few entities' keys, by (W x + b) · k =
 * x · Wᵀk + b · k. That applies W to the keys alone, where the queries would have it applied to every word.
 */
function foldedScores(states: tf.Tensor, query: Linear, keys: tf.Tensor, { rows, heads }: HeadLayout): tf.Tensor {
  const [slots, hidden] = keys.shape as [number, number];
  const [weight, bias] = query.parameters.map((parameter) => tf.reshape(parameter.read(), [heads, hidden / heads, -1]));
  const byHead = tf.transpose(tf.reshape(tf.mul(keys, Math.sqrt(heads / hidden)), [slots, heads, -1]), [1, 0, 2]);
  const folded = (factor: tf.Tensor): tf.Tensor => {
    const product = tf.reshape(tf.matMul(byHead, factor), [heads, rows, slots / rows, -1]);
    return inRows(tf.transpose(product, [1, 0, 2, 3]), rows); // [rows, heads * slots of a row, the factor's width]
  };
  return tf.add(tf.matMul(folded(weight), inRows(states, rows), false, true), folded(bias));
}

/** A query matrix for each pair of kinds. Keys and values are shared. Its context is the pass's `TokenKinds`. */
export class EntityAwareAttention implements AttentionProjection {
  readonly extraQueries: Linear[];

  /** The three new queries start as copies of the one. */
  constructor(
    name: string,
    private readonly plain: QueryKeyValue,
  ) {
    const [hidden] = plain.query.parameters[0].shape;
    this.extraQueries = EXTRA_QUERIES.map((role) => new Linear(`${name}.${role}`, hidden, hidden));
    for (const { parameters } of this.extraQueries)
      parameters.forEach(({ data }, at) => data.set(plain.query.parameters[at].data));
  }

  get parameters(): Parameter[] {
    return parametersOf(this.plain, ...this.extraQueries);
  }

  project(states: tf.Tensor, layout: HeadLayout, context: AttentionContext): { logits: tf.Tensor; values: tf.Tensor } {
    const { plain } = this;
    if (!context.isWord) return plain.project(states, layout);
    const kinds = context as Tensors<TokenKinds>;
    const [wordToEntity, entityToWord, entityToEntity] = this.extraQueries;
    const [words, entities] = byKind(states, kinds);
    const keys = plain.key.apply(states);
    const wordKeys = tf.mul(keys, kinds.isWord);

    function toEntities(): tf.Tensor {
      const among = entityToEntity.apply(entities);
      if (!('picks' in kinds))
        return layout.logits(interleave(wordToEntity.apply(words), among, kinds), tf.sub(keys, wordKeys));
      const { rows, length, heads } = layout;
      const [{ picks }, [, entityKeys]] = [kinds, byKind(keys, kinds)];
      const slots = picks.shape[1]!;
      // Each is [rows, heads * slots, length], and zero at the other's tokens.
      const ofWords = tf.mul(
        foldedScores(states, wordToEntity, entityKeys, layout),
        tf.reshape(kinds.isWord, [rows, 1, -1]),
      );
      const ofEntities = tf.matMul(inRows(new HeadLayout(rows, slots, heads).logits(entityKeys, among), rows), picks);
      const scores = tf.transpose(tf.reshape(tf.add(ofWords, ofEntities), [rows, heads, slots, length]), [0, 1, 3, 2]);
      return tf.reshape(tf.matMul(inRows(scores, rows), picks), [rows, heads, length, length]);
    }

    const toWords = layout.logits(interleave(plain.query.apply(words), entityToWord.apply(entities), kinds), wordKeys);
    // Each is zero in the other's columns.
    return { logits: tf.add(toWords, toEntities()), values: plain.value.apply(states) };
  }
}
