import type { IndexedGraph, IndexedTriples, Random } from 'keplm/core';

const built = new WeakMap<IndexedTriples, TripleIndex>();

/** The training triples at each entity. */
export class TripleIndex {
  /** Entity e is the head of `rows[starts[2e] .. starts[2e + 1]]`, and the tail of those from there to `starts[2e + 2]`. */
  private readonly starts: Uint32Array;
  private readonly rows: Int32Array;

  /** Of the graph's training triples. It is built once for them. */
  static of({ entities, triples: { train } }: IndexedGraph): TripleIndex {
    if (!built.has(train)) built.set(train, new TripleIndex(train, entities.ids.length));
    return built.get(train)!;
  }

  private constructor(
    readonly triples: IndexedTriples,
    private readonly entityCount: number,
  ) {
    const starts = (this.starts = new Uint32Array(2 * entityCount + 1));
    const count = triples.length / 3;
    for (let row = 0; row < count; row++) {
      starts[2 * triples[3 * row]]++;
      starts[2 * triples[3 * row + 2] + 1]++;
    }
    for (let at = 1; at < starts.length; at++) starts[at] += starts[at - 1];
    this.rows = new Int32Array(2 * count);
    for (let row = 0; row < count; row++) {
      this.rows[--starts[2 * triples[3 * row]]] = row;
      this.rows[--starts[2 * triples[3 * row + 2] + 1]] = row;
    }
  }

  private degree(entity: number): number {
    return this.starts[2 * entity + 2] - this.starts[2 * entity];
  }

  /** Uniform over the entities that have a triple. */
  randomEntity(random: Random): number {
    for (;;) {
      const entity = random.below(this.entityCount);
      if (this.degree(entity) > 0) return entity;
    }
  }

  /** It looks through the triples of whichever end has fewer. */
  has(head: number, relation: number, tail: number): boolean {
    const { triples, starts, rows } = this;
    const list = this.degree(head) <= this.degree(tail) ? 2 * head : 2 * tail + 1;
    return rows
      .subarray(starts[list], starts[list + 1])
      .some((row) => triples[3 * row] === head && triples[3 * row + 1] === relation && triples[3 * row + 2] === tail);
  }

  /** The entities around `start` with their distances in links either way, nearest first, until there are `most`. */
  distancesFrom(start: number, hops: number, most: number): Map<number, number> {
    const { triples, starts, rows } = this;
    const distances = new Map([[start, 0]]);
    for (const [entity, distance] of distances) {
      if (distance === hops) break;
      for (let at = starts[2 * entity]; at < starts[2 * entity + 2]; at++) {
        if (distances.size === most) return distances;
        const other = triples[3 * rows[at] + (at < starts[2 * entity + 1] ? 2 : 0)];
        if (!distances.has(other)) distances.set(other, distance + 1);
      }
    }
    return distances;
  }

  /** Up to `size` connected entities: the ends of a random triple, then random neighbours of those so far. */
  neighborhood(size: number, random: Random): number[] {
    const { triples, starts, rows } = this;
    const members: number[] = [];
    let row = random.below(triples.length / 3);
    for (let tries = 0; tries < 3 * size && members.length < size; tries++) {
      for (const end of [triples[3 * row], triples[3 * row + 2]]) if (!members.includes(end)) members.push(end);
      // The member is chosen first, or a hub's neighbours would crowd out everyone else's.
      const member = members[random.below(members.length)];
      row = rows[starts[2 * member] + random.below(this.degree(member))];
    }
    return members;
  }

  /** The rows of all triples that have both ends among the keys of `members`. */
  within(members: ReadonlyMap<number, unknown>): number[] {
    const { triples, starts, rows } = this;
    const found: number[] = [];
    for (const head of members.keys()) {
      for (let at = starts[2 * head]; at < starts[2 * head + 1]; at++) {
        if (members.has(triples[3 * rows[at] + 2])) found.push(rows[at]);
      }
    }
    return found;
  }
}
