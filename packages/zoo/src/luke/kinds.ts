// Words and entities lie mixed in a pass. These take the two kinds apart into slots, and put them together again.
import * as tf from '@tensorflow/tfjs';
import type { BatchShape } from 'keplm/encoder';
import { hostTensor, withGradient, type HostTensor, type Tensors } from 'keplm/engine';
import { paddedIndexes, roundUp } from '../shared';

/** Each row has a few entity slots of its own, and every token is its own word slot. */
interface FewEntities {
  /** [rows, slots of a row, length]: 1 at the token of each slot that is in use. */
  picks: HostTensor<Float32Array>;
}

/** Each token has one slot, so that no matrix is applied to the kind that it is not for. */
interface ManyEntities {
  /** The token of each slot. */
  wordPlaces: HostTensor<Int32Array>;
  entityPlaces: HostTensor<Int32Array>;
  /** [tokens]: the slot of each, the words' before the entities'. */
  slots: HostTensor<Int32Array>;
  /** [all slots, 1] */
  isUsed: HostTensor<Float32Array>;
}

/** `isWord` is [tokens, 1]. Padding counts as words. */
export type TokenKinds = { isWord: HostTensor<Float32Array> } & (FewEntities | ManyEntities);

/** Slots come in steps, so that there are few shapes: for each row up to the most, and then in shares of the pass. */
const ROW_SLOTS = { step: 4, most: 12 };
const PASS_STEP = 1 / 8;

function manyEntities(places: readonly number[], isWord: Float32Array): ManyEntities {
  const step = Math.ceil(PASS_STEP * isWord.length);
  const entitySlots = roundUp(places.length, step);
  const wordSlots = isWord.length - entitySlots + step;
  const words = [...isWord.keys()].filter((place) => isWord[place]);
  const slots = new Int32Array(isWord.length);
  const isUsed = new Float32Array(wordSlots + entitySlots);
  words.forEach((place, slot) => (slots[place] = slot));
  places.forEach((place, slot) => (slots[place] = wordSlots + slot));
  for (const slot of slots) isUsed[slot] = 1;
  return {
    wordPlaces: paddedIndexes(words, wordSlots),
    entityPlaces: paddedIndexes(places, entitySlots),
    slots: hostTensor(slots),
    isUsed: hostTensor(isUsed, [isUsed.length, 1]),
  };
}

/** For entities at these places in the rows laid end to end: how many slots they get, and the slot of each. */
export function kindsOf(
  places: readonly number[],
  { rows, length }: BatchShape,
): { kinds: TokenKinds; entitySlots: number; slotOf: number[] } {
  const isWord = hostTensor(new Float32Array(rows * length).fill(1), [rows * length, 1]);
  for (const place of places) isWord.data[place] = 0;
  const counts = new Array<number>(rows).fill(0);
  const ranks = places.map((place) => counts[Math.floor(place / length)]++);
  const perRow = roundUp(Math.max(...counts), ROW_SLOTS.step);
  if (perRow > ROW_SLOTS.most) {
    const many = manyEntities(places, isWord.data);
    return { kinds: { isWord, ...many }, entitySlots: many.entityPlaces.data.length, slotOf: [...places.keys()] };
  }
  const slotOf = places.map((place, at) => Math.floor(place / length) * perRow + ranks[at]);
  const picks = hostTensor(new Float32Array(rows * perRow * length), [rows, perRow, length]);
  places.forEach((place, at) => (picks.data[slotOf[at] * length + (place % length)] = 1));
  return { kinds: { isWord, picks }, entitySlots: rows * perRow, slotOf };
}

/** `move`, whose gradient is `moveBack`. TF.js would add a gather's rows up one value at a time. */
const moved = (x: tf.Tensor, move: typeof toSlots, moveBack: typeof toSlots, kinds: Tensors<ManyEntities>): tf.Tensor =>
  withGradient(
    [x],
    () => ({ value: move(x, kinds), saved: [kinds.wordPlaces, kinds.entityPlaces, kinds.slots, kinds.isUsed] }),
    (gradient, [wordPlaces, entityPlaces, slots, isUsed]) => [
      moveBack(gradient, { wordPlaces, entityPlaces, slots, isUsed }),
    ],
  );
const toSlots = (x: tf.Tensor, { wordPlaces, entityPlaces, isUsed }: Tensors<ManyEntities>): tf.Tensor =>
  tf.mul(tf.gather(x, tf.concat([wordPlaces, entityPlaces])), isUsed);
const toTokens: typeof toSlots = (x, { slots }) => tf.gather(x, slots);

/** [any, width] to [rows, any / rows, width]. */
export const inRows = (x: tf.Tensor, rows: number): tf.Tensor => tf.reshape(x, [rows, -1, x.shape.at(-1)!]);

/** [tokens, width] to [word slots, width] and [entity slots, width]. */
export function byKind(x: tf.Tensor, kinds: Tensors<TokenKinds>): tf.Tensor[] {
  if ('picks' in kinds)
    return [x, tf.reshape(tf.matMul(kinds.picks, inRows(x, kinds.picks.shape[0])), [-1, x.shape[1]!])];
  return tf.split(moved(x, toSlots, toTokens, kinds), [kinds.wordPlaces.size, kinds.entityPlaces.size]);
}

/** The way back. */
export function interleave(words: tf.Tensor, entities: tf.Tensor, kinds: Tensors<TokenKinds>): tf.Tensor {
  if (!('picks' in kinds)) return moved(tf.concat([words, entities]), toTokens, toSlots, kinds);
  const placed = tf.matMul(kinds.picks, inRows(entities, kinds.picks.shape[0]), true);
  return tf.add(tf.mul(words, kinds.isWord), tf.reshape(placed, words.shape));
}
