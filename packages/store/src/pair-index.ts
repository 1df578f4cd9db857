import { SPLITS, type IndexedGraph, type IndexedTriples } from 'keplm/core';
import { groupRows, toRows } from './adjacency';

/** The facts of all splits, each once, in the snapshot's order. */
export async function allFacts({ triples, entities }: IndexedGraph): Promise<Int32Array> {
  if (triples.valid.length + triples.test.length === 0) return triples.train;
  return toRows(
    await groupRows(
      SPLITS.map((split) => triples[split]),
      entities.ids.length,
    ),
  );
}

/** Finds the triples between two entities in a list that is sorted as a snapshot's is: by head, tail and relation. */
export class PairIndex {
  /** [entities + 1] */
  private readonly starts: Int32Array;

  constructor(
    readonly triples: IndexedTriples,
    entityCount: number,
  ) {
    const starts = (this.starts = new Int32Array(entityCount + 1));
    for (let at = 0; at < triples.length; at += 3) starts[triples[at] + 1]++;
    for (let entity = 1; entity <= entityCount; entity++) starts[entity] += starts[entity - 1];
  }

  /** Calls `visit` for each triple from `head` to `tail`. */
  forEach(head: number, tail: number, visit: (relation: number, row: number) => void): void {
    const { triples } = this;
    const end = this.starts[head + 1];
    let row = this.starts[head];
    for (let high = end; row < high;) {
      const middle = (row + high) >>> 1;
      if (triples[3 * middle + 2] < tail) row = middle + 1;
      else high = middle;
    }
    for (; row < end && triples[3 * row + 2] === tail; row++) visit(triples[3 * row + 1], row);
  }

  relations(head: number, tail: number): number[] {
    const relations: number[] = [];
    this.forEach(head, tail, (relation) => relations.push(relation));
    return relations;
  }
}

/** How many of the triples each entity and each relation occurs in; a self-loop counts twice for its entity. */
export function countUses(
  triples: IndexedTriples,
  entityCount: number,
  relationCount: number,
): { entities: Int32Array; relations: Int32Array } {
  const [entities, relations] = [new Int32Array(entityCount), new Int32Array(relationCount)];
  for (let at = 0; at < triples.length; at += 3) {
    entities[triples[at]]++;
    relations[triples[at + 1]]++;
    entities[triples[at + 2]]++;
  }
  return { entities, relations };
}
