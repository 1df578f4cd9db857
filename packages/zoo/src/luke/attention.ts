import * as tf from '@tensorflow/tfjs';
import {
  Linear,
  parametersOf,
  type AttentionContext,
  type AttentionProjection,
  type HeadLayout,
  type QueryKeyValue,
} from 'keplm/encoder';
import type { Parameter, Tensors } from 'keplm/engine';
import type { TokenKinds } from './inputs';

/** The first letter is the kind of the token that attends. */
export const EXTRA_QUERIES = ['w2e_query', 'e2w_query', 'e2e_query'];

/** [tokens, width] to [word slots, width]. */
export const wordsOf = (states: tf.Tensor, { wordPlaces }: Tensors<TokenKinds>): tf.Tensor =>
  wordPlaces ? tf.gather(states, wordPlaces) : states;

/** [word slots, width] and [entity slots, width] to [tokens, width]. */
export const interleave = (words: tf.Tensor, entities: tf.Tensor, { slots }: Tensors<TokenKinds>): tf.Tensor =>
  tf.gather(tf.concat([words, entities]), slots);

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
    if (!context.entityPlaces) return plain.project(states, layout);
    const kinds = context as Tensors<TokenKinds>;
    const [wordToEntity, entityToWord, entityToEntity] = this.extraQueries;
    const [words, entities] = [wordsOf(states, kinds), tf.gather(states, kinds.entityPlaces)];
    const toWords = interleave(plain.query.apply(words), entityToWord.apply(entities), kinds);
    const toEntities = interleave(wordToEntity.apply(words), entityToEntity.apply(entities), kinds);
    const keys = plain.key.apply(states);
    const entityKeys = tf.mul(keys, kinds.isEntity);
    // Each product is zero in the other's columns.
    const logits = tf.add(layout.logits(toWords, tf.sub(keys, entityKeys)), layout.logits(toEntities, entityKeys));
    return { logits, values: plain.value.apply(states) };
  }
}
