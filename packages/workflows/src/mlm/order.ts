import type { Random } from 'keplm/core';
import type { TextList } from 'keplm/encoder';

const ROUNDS = 6;
const HELD_OUT = { share: 0.05, most: 500 };

function scramble(value: number): number {
  const mixed = Math.imul(value ^ (value >>> 16), 0x7feb352d);
  return Math.imul(mixed ^ (mixed >>> 15), 0x846ca68b) >>> 4;
}

/** The texts in a random order that takes no memory: a Feistel network, applied again while it lands out of range. */
export function shuffled(texts: TextList, random: Random): TextList {
  const { length } = texts;
  const side = Math.ceil(Math.sqrt(length));
  const keys = Array.from({ length: ROUNDS }, () => random.uint32());
  return {
    length,
    get(index) {
      do {
        let [left, right] = [Math.floor(index / side), index % side];
        for (const key of keys) [left, right] = [right, (left + scramble(right ^ key)) % side];
        index = left * side + right;
      } while (index >= length);
      return texts.get(index);
    },
  };
}

export const slice = (texts: TextList, start: number, count: number): string[] =>
  Array.from({ length: Math.min(count, texts.length - start) }, (_, at) => texts.get(start + at));

export const heldOutCount = (passages: number): number => Math.min(HELD_OUT.most, Math.ceil(HELD_OUT.share * passages));

/**
 * Holds out a random share. A text with a copy in training would flatter the model, so it is not validated on, unless
 * that leaves none: `repeated` then says so.
 */
export function holdOut(texts: TextList, random: Random): { training: TextList; valid: TextList; repeated: boolean } {
  const [order, count] = [shuffled(texts, random), heldOutCount(texts.length)];
  const held = slice(order, 0, count);
  const copies = new Map(held.map((text) => [text, 0]));
  for (const text of held) copies.set(text, copies.get(text)! - 1);
  // In the corpus's own order, which a disk reads fastest.
  for (let index = 0; index < texts.length; index++) {
    const text = texts.get(index);
    if (copies.has(text)) copies.set(text, copies.get(text)! + 1);
  }
  const unseen = held.filter((text) => copies.get(text) === 0);
  const valid = unseen.length > 0 ? unseen : held;
  return {
    training: { length: texts.length - count, get: (index) => order.get(count + index) },
    valid: { length: valid.length, get: (index) => valid[index] },
    repeated: unseen.length === 0,
  };
}
