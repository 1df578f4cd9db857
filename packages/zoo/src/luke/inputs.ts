// An entity takes a position of its own after its text's words. So texts pack into rows as they do without entities,
// and the two kinds of token lie mixed in a pass.
import type { TextSpan } from 'keplm/core';
import type { EncoderInputs, Packer, Tokenizer, Tokens } from 'keplm/encoder';
import { hostTensor, type HostTensor } from 'keplm/engine';
import { paddedIndexes, spanShares } from '../shared';

/** `start` and `end` count its text's tokens. */
export interface EntityToken extends TextSpan {
  /** Its row of the entity table. */
  id: number;
}

/** The last of `ids` only hold the places of the entities. */
export interface EntitySequence extends Tokens {
  entities: readonly EntityToken[];
}

/** Which of a pass's tokens, its rows laid end to end, are entities. Padding counts as words. */
export interface TokenKinds {
  /** [entity slots] */
  entityPlaces: HostTensor<Int32Array>;
  /** [word slots]. Absent where entities are so few that every token has a word slot. */
  wordPlaces?: HostTensor<Int32Array>;
  /** [tokens]: each one's slot, the words' before the entities'. */
  slots: HostTensor<Int32Array>;
  /** [tokens, 1] */
  isEntity: HostTensor<Float32Array>;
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

/** Entity slots come in multiples of this share of a pass, so that there are few shapes. */
const SLOT_STEP = 1 / 8;

export function withEntities(words: Tokens, entities: readonly EntityToken[], tokenizer: Tokenizer): EntitySequence {
  // A special token is never hidden for masked LM.
  return { ...words, ids: [...words.ids, ...entities.map(() => tokenizer.maskId ?? 0)], entities };
}

/** Where the entities of each of the packer's texts lie in the pass. */
export const entityPlacesOf = ({ spans }: Packer, sequences: readonly EntitySequence[]): number[][] =>
  sequences.map(({ entities }, text) =>
    entities.map((_, at) => spans[text].start + spans[text].length - entities.length + at),
  );

function kindsOf(places: readonly number[], tokens: number): TokenKinds {
  const step = Math.ceil(SLOT_STEP * tokens);
  const entitySlots = step * Math.ceil(places.length / step);
  const wordSlots = tokens - entitySlots + step;
  const isEntity = hostTensor(new Float32Array(tokens), [tokens, 1]);
  for (const place of places) isEntity.data[place] = 1;
  const words = [...isEntity.data.keys()].filter((place) => wordSlots === tokens || !isEntity.data[place]);
  const slots = hostTensor(new Int32Array(tokens));
  words.forEach((place, slot) => (slots.data[place] = slot));
  places.forEach((place, slot) => (slots.data[place] = wordSlots + slot));
  const wordPlaces = wordSlots < tokens ? paddedIndexes(words, wordSlots) : undefined;
  return { entityPlaces: paddedIndexes(places, entitySlots), wordPlaces, slots, isEntity };
}

/** `sequences` are the packer's texts. `words` are its inputs, in which some words may be hidden. */
export function lukeInputs(packer: Packer, sequences: readonly EntitySequence[], words = packer.inputs()): LukeInputs {
  const places = entityPlacesOf(packer, sequences).flat();
  if (places.length === 0) return words;
  // Entities do not count against the encoder's length, so their own numbers may be past its table.
  for (const place of places) words.positionIds.data[place] = 0;
  const tokens = words.tokenIds.data.length;
  const kinds = kindsOf(places, tokens);
  const { length: slots } = kinds.entityPlaces.data;
  const ids = sequences.flatMap(({ entities }) => entities.map(({ id }) => id));
  const mentions = sequences.flatMap(({ entities }, text) => {
    const { start: offset } = packer.spans[text];
    return entities.map(({ start, end }) => [{ start: offset + start, end: offset + end }]);
  });
  return {
    ...words,
    entities: { ids: paddedIndexes(ids, slots), shares: spanShares(mentions, slots, tokens), kinds },
  };
}
