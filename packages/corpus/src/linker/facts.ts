import { createHash } from 'node:crypto';
import { type Direction, type IndexedTriples, range } from 'keplm/core';

/** A training fact, in the linker's numbers. */
export type Fact = [head: number, relation: number, tail: number];

const [HEAD, RELATION, TAIL] = [0, 1, 2];

/** [entities + 1]: where each entity's rows start, once the rows are grouped by `field`. */
function groupStarts(triples: IndexedTriples, field: number, entities: number): Int32Array {
  const starts = new Int32Array(entities + 1);
  for (let at = field; at < triples.length; at += 3) starts[triples[at] + 1]++;
  for (let entity = 0; entity < entities; entity++) starts[entity + 1] += starts[entity];
  return starts;
}

/** A store's snapshot is in this order already. */
function byHeadAndTail(triples: IndexedTriples): IndexedTriples {
  const compare = (a: number, b: number): number =>
    triples[3 * a + HEAD] - triples[3 * b + HEAD] || triples[3 * a + TAIL] - triples[3 * b + TAIL];
  let row = 1;
  while (3 * row < triples.length && compare(row - 1, row) <= 0) row++;
  if (3 * row >= triples.length) return triples;
  const order = range(triples.length / 3).sort(compare);
  return triples.map((_, at) => triples[3 * order[Math.floor(at / 3)] + (at % 3)]);
}

/** Facts by entity. An entity numbered past `entities` has none. */
export class FactIndex {
  private readonly triples: IndexedTriples;
  private readonly headStarts: Int32Array;
  private readonly tailStarts: Int32Array;
  /** Rows grouped by tail. Linking never needs them, so they are made when first asked for. */
  private tailRows?: Int32Array;

  constructor(
    triples: IndexedTriples,
    private readonly entities: number,
  ) {
    this.triples = byHeadAndTail(triples);
    this.headStarts = groupStarts(triples, HEAD, entities);
    this.tailStarts = groupStarts(triples, TAIL, entities);
  }

  /** Of the facts as numbers, for a resumed run that must find them unchanged. */
  fingerprint(): string {
    return createHash('sha256').update(this.triples).digest('hex').slice(0, 16);
  }

  count(entity: number, direction: Direction = 'both'): number {
    if (entity >= this.entities) return 0;
    const size = (starts: Int32Array): number => starts[entity + 1] - starts[entity];
    return (direction === 'in' ? 0 : size(this.headStarts)) + (direction === 'out' ? 0 : size(this.tailStarts));
  }

  /** One of the entity's `count` facts, those that it heads first. A hub has millions, so sample them by place. */
  at(entity: number, place: number, direction: Direction = 'both'): Fact {
    const headed = direction === 'in' ? 0 : this.count(entity, 'out');
    const row =
      place < headed ? this.headStarts[entity] + place : this.rowsByTail()[this.tailStarts[entity] + place - headed];
    return [this.triples[3 * row + HEAD], this.triples[3 * row + RELATION], this.triples[3 * row + TAIL]];
  }

  of(entity: number, direction: Direction = 'out', limit = Infinity): Fact[] {
    const length = Math.min(limit, this.count(entity, direction));
    return Array.from({ length }, (_, place) => this.at(entity, place, direction));
  }

  /** Visits each fact between two different keys of the map, with their values. */
  among<Value>(entities: Map<number, Value>, visit: (head: Value, relation: number, tail: Value) => void): void {
    const { triples, headStarts } = this;
    if (entities.size < 2) return;
    for (const [head, value] of entities) {
      if (head >= this.entities) continue;
      const [start, end] = [headStarts[head], headStarts[head + 1]];
      const take = (row: number): void => {
        const tail = triples[3 * row + TAIL];
        const other = tail === head ? undefined : entities.get(tail);
        if (other !== undefined) visit(value, triples[3 * row + RELATION], other);
      };
      // Reading a hub's every fact would cost more than searching them for each other entity.
      if (end - start <= 8 * entities.size) for (let row = start; row < end; row++) take(row);
      else {
        for (const tail of entities.keys()) {
          for (let row = this.seek(start, end, tail); row < end && triples[3 * row + TAIL] === tail; row++) take(row);
        }
      }
    }
  }

  private seek(low: number, high: number, tail: number): number {
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.triples[3 * middle + TAIL] < tail) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  private rowsByTail(): Int32Array {
    if (this.tailRows) return this.tailRows;
    const [rows, next] = [new Int32Array(this.triples.length / 3), this.tailStarts.slice()];
    for (let row = 0; row < rows.length; row++) rows[next[this.triples[3 * row + TAIL]]++] = row;
    return (this.tailRows = rows);
  }
}
