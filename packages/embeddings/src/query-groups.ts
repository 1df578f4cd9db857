import { Random, range, type IndexedTriples } from 'keplm/core';

/** Directed queries, in the numbering of `directedQueries`, of which each row's share an anchor and a relation. */
export type GroupedBatch = Int32Array[];

/** As much of a graph as batches are made from. */
export interface TrainingTriples extends Record<'entities' | 'relations', { ids: { length: number } }> {
  triples: { train: IndexedTriples };
}

/** A stable counting sort. */
function sortedBy(items: Int32Array, keyCount: number, keyOf: (item: number) => number): Int32Array {
  const starts = new Int32Array(keyCount + 1);
  for (let item = 0; item < items.length; item++) starts[keyOf(item) + 1]++;
  for (let key = 0; key < keyCount; key++) starts[key + 1] += starts[key];
  const sorted = new Int32Array(items.length);
  for (let at = 0; at < items.length; at++) sorted[starts[keyOf(items[at])]++] = items[at];
  return sorted;
}

/**
 * A graph asks the same query, such as (?, nationality, France), once for each of its answers. Putting some of these in
 * one batch lets them share a row of scores, which is most of a step's cost. The loss of an epoch is unchanged.
 */
export class QueryGroups {
  private readonly queries: Int32Array;
  /** Group g is `queries[starts[g] .. starts[g + 1]]`. */
  private readonly starts: Int32Array;
  private readonly meanSize: number;

  constructor(
    { triples: { train }, entities, relations }: TrainingTriples,
    private readonly maxSize: number,
    seed: number,
  ) {
    const anchorOf = (query: number): number => train[3 * (query >>> 1) + 2 * (query & 1)];
    const relationOf = (query: number): number => 2 * train[3 * (query >>> 1) + 1] + (query & 1);
    const byRelation = sortedBy(range((2 * train.length) / 3), 2 * relations.ids.length, relationOf);
    const queries = (this.queries = sortedBy(byRelation, entities.ids.length, anchorOf));

    const random = new Random(seed);
    const starts = new Int32Array(queries.length + 1);
    let groups = 0;
    for (let from = 0, to = 1; from < queries.length; from = to++) {
      const anchor = anchorOf(queries[from]);
      const relation = relationOf(queries[from]);
      while (to < queries.length && anchorOf(queries[to]) === anchor && relationOf(queries[to]) === relation) to++;
      const parts = Math.ceil((to - from) / maxSize);
      // Neighbouring lines of a file are often alike, and a group should not be.
      if (parts > 1) random.shuffle(queries.subarray(from, to));
      for (let part = 1; part <= parts; part++) starts[++groups] = from + Math.floor(((to - from) * part) / parts);
    }
    this.starts = starts.subarray(0, groups + 1);
    this.meanSize = queries.length / groups;
  }

  /** The most rows that a batch of this many queries can have. */
  rowCapacity(examples: number): number {
    return Math.min(examples, Math.ceil((examples + this.maxSize) / this.meanSize) + 3);
  }

  /** Every query once, in batches of exactly `batchSize` but for the last. A group may straddle two. */
  *batches(batchSize: number, random: Random): Generator<GroupedBatch> {
    let rows: GroupedBatch = [];
    let room = batchSize;
    for (const group of this.balancedOrder(random)) {
      for (let from = this.starts[group]; from < this.starts[group + 1];) {
        const size = Math.min(room, this.starts[group + 1] - from);
        rows.push(this.queries.subarray(from, (from += size)));
        if ((room -= size) > 0) continue;
        yield rows;
        rows = [];
        room = batchSize;
      }
    }
    if (rows.length > 0) yield rows;
  }

  /** A random order that mixes small and large groups evenly, so that every batch needs nearly the same rows. */
  private *balancedOrder(random: Random): Generator<number> {
    const { starts, meanSize } = this;
    const order = new Int32Array(starts.length - 1);
    let smallCount = 0;
    for (let group = 0, last = order.length; group < order.length; group++) {
      order[starts[group + 1] - starts[group] <= meanSize ? smallCount++ : --last] = group;
    }
    random.shuffle(order.subarray(0, smallCount));
    random.shuffle(order.subarray(smallCount));
    for (let small = 0, large = smallCount, surplus = 0; small < smallCount || large < order.length;) {
      const group = order[large === order.length || (surplus >= 0 && small < smallCount) ? small++ : large++];
      surplus += starts[group + 1] - starts[group] - meanSize;
      yield group;
    }
  }
}
