// An entity takes a position of its own after its text's words. So texts pack into rows as they do without entities,
// and the two kinds of token lie mixed in a pass.
import type { TextSpan } from 'keplm/core';
import type { EncoderInputs, Packer, Tokenizer, Tokens } from 'keplm/encoder';
import { hostTensor, type HostTensor } from 'keplm/engine';
import { spanShares } from '../shared';
import { kindsOf, type TokenKinds } from './kinds';

/** `start` and `end` count its text's tokens. */
export interface EntityToken extends TextSpan {
  /** Its row of the entity table. */
  id: number;
}

/** The last of `ids` only hold the places of the entities. */
export interface EntitySequence extends Tokens {
  entities: readonly EntityToken[];
}

export interface LukeInputs extends EncoderInputs {
  /** Absent where the pass has none. */
  entities?: {
    /** [entity slots] */
    ids: HostTensor<Int32Array>;
    /** [entity slots, tokens]: each token's share in each entity's position. */
    shares: HostTensor<Float32Array>;
    kinds: TokenKinds;
  };
}

export function withEntities(words: Tokens, entities: readonly EntityToken[], tokenizer: Tokenizer): EntitySequence {
  // A special token is never hidden for masked LM.
  return { ...words, ids: [...words.ids, ...entities.map(() => tokenizer.maskId ?? 0)], entities };
}

/** Where the entities of each of the packer's texts lie in the pass. */
export const entityPlacesOf = ({ spans }: Packer, sequences: readonly EntitySequence[]): number[][] =>
  sequences.map(({ entities }, text) =>
    entities.map((_, at) => spans[text].start + spans[text].length - entities.length + at),
  );

/** `sequences` are the packer's texts. `words` are its inputs, in which some words may be hidden. */
export function lukeInputs(packer: Packer, sequences: readonly EntitySequence[], words = packer.inputs()): LukeInputs {
  const places = entityPlacesOf(packer, sequences).flat();
  if (places.length === 0) return words;
  // Entities do not count against the encoder's length, so their own numbers may be past its table.
  for (const place of places) words.positionIds.data[place] = 0;
  const { kinds, entitySlots, slotOf } = kindsOf(places, packer.shape);
  const ids = new Int32Array(entitySlots);
  const mentions: TextSpan[][] = [];
  let next = 0;
  sequences.forEach(({ entities }, text) => {
    const { start: offset } = packer.spans[text];
    for (const { id, start, end } of entities) {
      const slot = slotOf[next++];
      ids[slot] = id;
      mentions[slot] = [{ start: offset + start, end: offset + end }];
    }
  });
  const shares = spanShares(mentions, entitySlots, words.tokenIds.data.length);
  return { ...words, entities: { ids: hostTensor(ids), shares, kinds } };
}
