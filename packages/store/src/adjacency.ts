/** Rows of [key, label, other], grouped by key, each group sorted by other and then label, with no row twice. */
export interface Adjacency {
  /** [keys + 1]: the rows of key k are `starts[k] .. starts[k + 1]`. */
  starts: Int32Array;
  /** [rows, 2]: label, other. */
  pairs: Int32Array;
}

const INSERTION_SORT_ROWS = 32;

/** Turns counts at `starts[key + 2]` into starts at `starts[key + 1]`; filling each group then shifts them into place. */
function accumulate(starts: Int32Array): number {
  for (let at = 1; at < starts.length; at++) starts[at] += starts[at - 1];
  return starts[starts.length - 1];
}

function countKeys(rows: Int32Array, starts: Int32Array): void {
  for (let at = 0; at < rows.length; at += 3) starts[rows[at] + 2]++;
}

function scatter(rows: Int32Array, starts: Int32Array, pairs: Int32Array): void {
  for (let at = 0; at < rows.length; at += 3) {
    const to = 2 * starts[rows[at] + 1]++;
    pairs[to] = rows[at + 1];
    pairs[to + 1] = rows[at + 2];
  }
}

function sortGroup(pairs: Int32Array, start: number, end: number): void {
  if (end - start > INSERTION_SORT_ROWS) {
    // Read as one little-endian number, a pair has `other` as its high half.
    new BigUint64Array(pairs.buffer, 8 * start, end - start).sort();
    return;
  }
  for (let next = 2 * start + 2; next < 2 * end; next += 2) {
    const label = pairs[next];
    const other = pairs[next + 1];
    let at = next;
    for (; at > 2 * start && (pairs[at - 1] > other || (pairs[at - 1] === other && pairs[at - 2] > label)); at -= 2) {
      pairs[at] = pairs[at - 2];
      pairs[at + 1] = pairs[at - 1];
    }
    pairs[at] = label;
    pairs[at + 1] = other;
  }
}

function sortAndDeduplicate(starts: Int32Array, pairs: Int32Array): Adjacency {
  let kept = 0;
  for (let key = 0, start = 0; key < starts.length - 1; key++) {
    const end = starts[key + 1];
    sortGroup(pairs, start, end);
    for (let at = 2 * start; at < 2 * end; at += 2) {
      if (at > 2 * start && pairs[at + 1] === pairs[kept - 1] && pairs[at] === pairs[kept - 2]) continue;
      pairs[kept++] = pairs[at];
      pairs[kept++] = pairs[at + 1];
    }
    starts[key + 1] = kept / 2;
    start = end;
  }
  return { starts, pairs: pairs.subarray(0, kept) };
}

/** Each block is [rows, 3]. The list is emptied on the way, to let the blocks be freed. */
export function groupRows(blocks: Int32Array[], keyCount: number): Adjacency {
  const starts = new Int32Array(keyCount + 2);
  for (const rows of blocks) countKeys(rows, starts);
  const pairs = new Int32Array(2 * accumulate(starts));
  for (let rows; (rows = blocks.pop());) scatter(rows, starts, pairs);
  return sortAndDeduplicate(starts.subarray(0, keyCount + 1), pairs);
}

/** The same rows with key and other exchanged. */
export function reverse(forward: Adjacency, otherCount: number): Adjacency {
  const { starts: from, pairs: source } = forward;
  const starts = new Int32Array(otherCount + 2);
  for (let at = 1; at < source.length; at += 2) starts[source[at] + 2]++;
  const pairs = new Int32Array(2 * accumulate(starts));
  for (let row = 0, key = 0; 2 * row < source.length; row++) {
    while (row >= from[key + 1]) key++;
    const to = 2 * starts[source[2 * row + 1] + 1]++;
    pairs[to] = source[2 * row];
    pairs[to + 1] = key;
  }
  return { starts: starts.subarray(0, otherCount + 1), pairs };
}

/** [rows, 3]: key, label, other. */
export function toRows({ starts, pairs }: Adjacency): Int32Array {
  const rows = new Int32Array((3 * pairs.length) / 2);
  for (let key = 0, row = 0; key < starts.length - 1; key++) {
    for (const end = starts[key + 1]; row < end; row++) {
      rows[3 * row] = key;
      rows[3 * row + 1] = pairs[2 * row];
      rows[3 * row + 2] = pairs[2 * row + 1];
    }
  }
  return rows;
}

/** The `countNeighbors` of core for each direction, read off lists that are already sorted. */
export function countDistinct(outgoing: Adjacency, incoming: Adjacency): Record<'out' | 'in' | 'both', Int32Array> {
  const keyCount = outgoing.starts.length - 1;
  const counts = { out: new Int32Array(keyCount), in: new Int32Array(keyCount), both: new Int32Array(keyCount) };
  const [tails, heads] = [outgoing.pairs, incoming.pairs];
  for (let key = 0, tail = 1, head = 1; key < keyCount; key++) {
    const tailEnd = 2 * outgoing.starts[key + 1];
    const headEnd = 2 * incoming.starts[key + 1];
    while (tail < tailEnd || head < headEnd) {
      const other = Math.min(tail < tailEnd ? tails[tail] : keyCount, head < headEnd ? heads[head] : keyCount);
      const tailStart = tail;
      const headStart = head;
      while (tail < tailEnd && tails[tail] === other) tail += 2;
      while (head < headEnd && heads[head] === other) head += 2;
      if (other === key) continue;
      if (tail > tailStart) counts.out[key]++;
      if (head > headStart) counts.in[key]++;
      counts.both[key]++;
    }
  }
  return counts;
}
