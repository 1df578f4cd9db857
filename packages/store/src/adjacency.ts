import { setImmediate as breathe } from 'node:timers/promises';

/** Rows of [key, label, other], grouped by key, each group sorted by other and then label, with no row twice. */
export interface Adjacency {
  /** [keys + 1]: the rows of key k are `starts[k] .. starts[k + 1]`. */
  starts: Int32Array;
  /** [rows, 2]: label, other. */
  pairs: Int32Array;
}

const INSERTION_SORT_ROWS = 32;
const MOST_BINS_BITS = 8;
const LOW_KEY_BITS = 16;
/** The event loop gets a turn after this many rows, to keep pages flowing to disk and Ctrl-C heard. */
const ROWS_PER_BREATH = 1 << 18;

function accumulate(counts: Int32Array, first: number): void {
  for (let at = 0, total = first; at < counts.length; at++) {
    const count = counts[at];
    counts[at] = total;
    total += count;
  }
}

/**
 * A stable counting sort in two steps: into a few hundred bins of neighbouring keys, and then within each bin. Sending
 * each row straight to its place would miss the processor's caches every time.
 */
class Binner {
  readonly shift: number;
  /** By bin: first its size, and after `open`, where its next row goes. */
  readonly cursors: Int32Array;
  pairs = new Int32Array(0);
  lowKeys = new Uint16Array(0);

  constructor(private readonly keyCount: number) {
    this.shift = Math.min(LOW_KEY_BITS, Math.max(0, 32 - Math.clz32(keyCount) - MOST_BINS_BITS));
    this.cursors = new Int32Array((keyCount >>> this.shift) + 1);
  }

  count(keys: Int32Array, first: number, stride: number): void {
    const { cursors, shift } = this;
    for (let at = first; at < keys.length; at += stride) cursors[keys[at] >>> shift]++;
  }

  open(): void {
    const rows = this.cursors.reduce((sum, size) => sum + size, 0);
    accumulate(this.cursors, 0);
    this.pairs = new Int32Array(2 * rows);
    this.lowKeys = new Uint16Array(rows);
  }

  addRows(rows: Int32Array): void {
    const { cursors, shift, pairs, lowKeys } = this;
    for (let at = 0; at < rows.length; at += 3) {
      const to = cursors[rows[at] >>> shift]++;
      lowKeys[to] = rows[at] & ((1 << shift) - 1);
      pairs[2 * to] = rows[at + 1];
      pairs[2 * to + 1] = rows[at + 2];
    }
  }

  /** Adds the rows of the keys from `key` on with their ends exchanged, a breath's worth. Returns the next key. */
  addReversed({ starts, pairs: source }: Adjacency, key: number): number {
    const { cursors, shift, pairs, lowKeys } = this;
    for (let row = starts[key], enough = row + ROWS_PER_BREATH; row < enough && key < starts.length - 1; key++) {
      for (const end = starts[key + 1]; row < end; row++) {
        const other = source[2 * row + 1];
        const to = cursors[other >>> shift]++;
        lowKeys[to] = other & ((1 << shift) - 1);
        pairs[2 * to] = source[2 * row];
        pairs[2 * to + 1] = key;
      }
    }
    return key;
  }

  /** Groups rows `start` to `end - 1` by key, in place, and writes where each key's rows end. */
  private group(start: number, end: number, ends: Int32Array, scratch: Int32Array): void {
    const { pairs, lowKeys } = this;
    scratch.set(pairs.subarray(2 * start, 2 * end));
    for (let row = start; row < end; row++) ends[lowKeys[row]]++;
    accumulate(ends, start);
    for (let row = start, from = 0; row < end; row++, from += 2) {
      const to = 2 * ends[lowKeys[row]]++;
      pairs[to] = scratch[from];
      pairs[to + 1] = scratch[from + 1];
    }
  }

  /** With `tidy`, sorts each group and drops repeated rows, while its bin is still in the cache. */
  async finish(tidy: boolean): Promise<Adjacency> {
    const { cursors, shift, pairs } = this;
    const starts = new Int32Array(this.keyCount + 1);
    const largest = cursors.reduce((most, end, bin) => Math.max(most, end - (cursors[bin - 1] ?? 0)), 0);
    const scratch = new Int32Array(2 * largest);
    let kept = 0;
    for (let bin = 0, start = 0, breathed = 0; bin < cursors.length; start = cursors[bin++]) {
      const ends = starts.subarray(1 + (bin << shift), 1 + ((bin + 1) << shift));
      this.group(start, cursors[bin], ends, scratch);
      kept = tidy ? sortAndDeduplicate(pairs, start, ends, kept) : cursors[bin];
      if (start - breathed > ROWS_PER_BREATH) breathed = await breathe(start);
    }
    return { starts, pairs: pairs.subarray(0, 2 * kept) };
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

/** Tidies the groups that begin at row `start`, moving them down to row `kept`. Returns where they then end. */
function sortAndDeduplicate(pairs: Int32Array, start: number, ends: Int32Array, kept: number): number {
  let to = 2 * kept;
  for (let key = 0; key < ends.length; key++) {
    const end = ends[key];
    sortGroup(pairs, start, end);
    for (let at = 2 * start; at < 2 * end; at += 2) {
      if (at > 2 * start && pairs[at + 1] === pairs[to - 1] && pairs[at] === pairs[to - 2]) continue;
      pairs[to++] = pairs[at];
      pairs[to++] = pairs[at + 1];
    }
    ends[key] = to >>> 1;
    start = end;
  }
  return to >>> 1;
}

/** Each block is [rows, 3]. The list is emptied on the way, to let the blocks be freed. */
export async function groupRows(blocks: Int32Array[], keyCount: number): Promise<Adjacency> {
  const binner = new Binner(keyCount);
  for (const rows of blocks) binner.count(rows, 0, 3);
  binner.open();
  for (let rows; (rows = blocks.pop()); await breathe()) binner.addRows(rows);
  return binner.finish(true);
}

/** The same rows with key and other exchanged. */
export async function reverse(forward: Adjacency, otherCount: number): Promise<Adjacency> {
  const binner = new Binner(otherCount);
  binner.count(forward.pairs, 1, 2);
  binner.open();
  for (let key = 0; key < forward.starts.length - 1; await breathe()) key = binner.addReversed(forward, key);
  return binner.finish(false);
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
