import { range, type IndexedGraph, type IndexedTriples, type Random } from 'keplm/core';
import { drawFalse } from 'keplm/evaluation';

/** Whether a triple is among some, by open addressing over their rows. A `Set` would end at 16 million. */
class TripleSet {
  /** One more than a row, or 0 for none. */
  private readonly slots: Int32Array;

  constructor(private readonly triples: IndexedTriples) {
    this.slots = new Int32Array(2 ** Math.ceil(Math.log2(1 + triples.length / 2)));
    for (let at = 0; at < triples.length; at += 3)
      this.slots[this.find(triples[at], triples[at + 1], triples[at + 2])] = at / 3 + 1;
  }

  has([head, relation, tail]: Int32Array): boolean {
    return this.slots[this.find(head, relation, tail)] > 0;
  }

  private find(head: number, relation: number, tail: number): number {
    const { slots, triples } = this;
    const mixed = Math.imul(head, 0x9e3779b1) ^ Math.imul(relation, 0x85ebca6b) ^ Math.imul(tail, 0xc2b2ae35);
    for (let probe = mixed ^ (mixed >>> 15); ; probe++) {
      const slot = probe & (slots.length - 1);
      const at = 3 * (slots[slot] - 1);
      if (at < 0 || (triples[at] === head && triples[at + 1] === relation && triples[at + 2] === tail)) return slot;
    }
  }
}

export interface Examples {
  triples: IndexedTriples;
  /** 1 for a fact and 0 for a corruption. */
  labels: number[];
}

/** Draws examples `from` up to `to` of an epoch. */
export type EpochOfExamples = (from: number, to: number, random: Random) => Examples;

/** Training facts, each followed by its corruptions. Those are drawn anew in each epoch, from training entities only. */
export class ExampleSampler {
  readonly perEpoch: number;
  private readonly train: IndexedTriples;
  private readonly facts: TripleSet;
  private readonly entities: Int32Array;

  constructor(
    { triples: { train }, entities }: IndexedGraph,
    private readonly negatives: number,
  ) {
    this.train = train;
    this.perEpoch = (train.length / 3) * (1 + negatives);
    this.facts = new TripleSet(train);
    const seen = new Uint8Array(entities.ids.length);
    for (let at = 0; at < train.length; at += 3) seen[train[at]] = seen[train[at + 2]] = 1;
    this.entities = range(seen.length).filter((entity) => seen[entity]);
  }

  epoch(order: Random): EpochOfExamples {
    const rows = order.permutation(this.train.length / 3);
    // One coin for each fact picks the end that all its corruptions replace.
    const ends = new Uint8Array(rows.length).map(() => 2 * order.below(2));
    return (from, to, random) => {
      const [triples, labels]: number[][] = [[], []];
      for (let example = from; example < to; example++) {
        const place = Math.floor(example / (1 + this.negatives));
        const fact = this.train.subarray(3 * rows[place], 3 * rows[place] + 3);
        const negative =
          example % (1 + this.negatives) === 0
            ? undefined
            : (this.corrupt(fact, ends[place], random) ?? this.corrupt(fact, 2 - ends[place], random));
        // Where every corruption is a fact, the fact itself takes the place.
        triples.push(...(negative ?? fact));
        labels.push(negative ? 0 : 1);
      }
      return { triples: Int32Array.from(triples), labels };
    };
  }

  private corrupt(fact: Int32Array, end: number, random: Random): Int32Array | undefined {
    const entity = drawFalse(this.entities, (entity) => !this.facts.has(fact.with(end, entity)), random);
    return entity === undefined ? undefined : fact.with(end, entity);
  }
}
