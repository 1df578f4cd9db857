import type { Random } from 'keplm/core';
import { Packer, slotsOf, type BatchShape, type Tokenizer } from 'keplm/encoder';
import type { EntityTexts } from './entity-texts';
import type { TripleIndex } from './triple-index';

/** A larger neighbourhood has more triples for each text encoded, and leaves room for fewer unrelated negatives. */
const NEIGHBORHOOD_SIZE = 12;
/** A draw ends after this many neighbourhoods in a row that were wholly in the batch already. */
const MAX_REPEATS = 50;
/** Or after this many texts that found no room, while shorter ones filled the gaps. */
const MAX_MISFITS = 16;

/** Some entities with their packed texts, each distinct text once. */
export interface Subgraph {
  packer: Packer;
  /** For each entity, which of the packer's texts is its own. */
  slotOf: Map<number, number>;
  /** The rows of every training triple among these entities. */
  rows: number[];
}

/**
 * Fills a batch with small neighbourhoods of the training graph. Encoding a text is nearly all of a step's cost, and
 * this way each serves several triples as their head or tail, and all the others as a negative.
 */
export class SubgraphSampler {
  constructor(
    readonly index: TripleIndex,
    readonly texts: EntityTexts,
    readonly tokenizer: Tokenizer,
  ) {}

  /** With two rows or more, there is at least one triple. It stops early once it has `enoughTriples`. */
  async draw(shape: BatchShape, random: Random, enoughTriples = Infinity): Promise<Subgraph> {
    const packer = new Packer(shape);
    const slots = slotsOf(shape);
    const slotOf = new Map<number, number>();
    const slotOfText = new Map<string, number>();
    for (let repeats = 0, misfits = 0; repeats < MAX_REPEATS && misfits < MAX_MISFITS;) {
      const entities = this.index.neighborhood(NEIGHBORHOOD_SIZE, random).filter((entity) => !slotOf.has(entity));
      repeats = entities.length > 0 ? 0 : repeats + 1;
      if (repeats > 0) continue;
      const texts = entities.map((entity) => this.texts.get(entity));
      const tokens = await this.tokenizer.encode(texts, shape.length);
      texts.forEach((text, at) => {
        if (!slotOfText.has(text) && slotOfText.size < slots && packer.add(tokens[at]))
          slotOfText.set(text, slotOfText.size);
        // Entities that share a text take no room, so their number needs a bound of its own.
        if (slotOfText.has(text) && slotOf.size < 4 * slots) slotOf.set(entities[at], slotOfText.get(text)!);
        else misfits++;
      });
      if (enoughTriples < Infinity && this.index.within(slotOf).length >= enoughTriples) break;
    }
    return { packer, slotOf, rows: this.index.within(slotOf) };
  }
}
