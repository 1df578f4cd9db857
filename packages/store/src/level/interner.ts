import { StringList } from './lists';

/**
 * Numbering ids is most of an import, and nearly all of it is waiting for memory. So a slot holds a short id itself,
 * which makes a lookup one cache miss, and ids are looked up in groups, whose misses overlap.
 */
const INLINE_BYTES = 11;
const LONG = -1;
const GROUP_KEYS = 256;
const CACHED_WORDS = 1 << 16;
/** A smaller table grows fourfold, since moving its keys costs more than its memory. */
const SMALL_WORDS = 1 << 24;
const MAX_LOAD = 0.7;

/** [length, 3]: keeps the first `length` bytes of three little-endian words. */
const MASKS = Int32Array.from({ length: 3 * (INLINE_BYTES + 1) }, (_, at) => {
  const bytes = Math.floor(at / 3) - 4 * (at % 3);
  return bytes >= 4 ? -1 : (1 << (8 * Math.max(0, bytes))) - 1;
});

const viewOf = (bytes: Uint8Array): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

function hashKey(a: number, b: number, c: number): number {
  const sum = (Math.imul(a, 0x9e3779b1) + Math.imul(b ^ (b >>> 16), 0x85ebca6b) + Math.imul(c, 0xc2b2ae35)) | 0;
  const mixed = Math.imul(sum ^ (sum >>> 15), 0x2c1b3c6d);
  return mixed ^ (mixed >>> 15);
}

/** The three words of a key: a short id's bytes and length, or a long one's hash, its length and LONG. */
function keyOf(view: DataView, start: number, end: number, key: Int32Array, at: number): void {
  const length = end - start;
  if (length <= INLINE_BYTES) {
    key.fill(0, at, at + 2)[at + 2] = length << 24;
    for (let i = 0; i < length; i++) key[at + (i >> 2)] |= view.getUint8(start + i) << (8 * (i & 3));
    return;
  }
  let hash = 0;
  for (let from = start; from < end; from += 4) {
    hash = Math.imul(hash ^ view.getInt32(Math.min(from, end - 4), true), 0x9e3779b1);
    hash ^= hash >>> 15;
  }
  key[at] = hash;
  key[at + 1] = length;
  key[at + 2] = LONG;
}

/** Where the search for an id starts in `Interner.index()`, before masking. Part of the store's format. */
export function hashId(id: string): number {
  const bytes = Buffer.from(id);
  const key = new Int32Array(3);
  keyOf(viewOf(bytes), 0, bytes.length, key, 0);
  return hashKey(key[0], key[1], key[2]);
}

/** Which cells of a table to number: from `first`, taking two steps in turn. */
export type Cells = readonly [first: number, step: number, nextStep: number];

/** Fills `keys` with [a, b, c, hash] for the cells from `cell` to `end`, and returns how much of it that took. */
function writeKeys(
  view: DataView,
  spans: Int32Array,
  [cell, step, nextStep]: Cells,
  end: number,
  keys: Int32Array,
): number {
  const lastWholeRead = view.byteLength - 12;
  const toggle = step ^ nextStep;
  let at = 0;
  for (; cell < end; cell += step, step ^= toggle, at += 4) {
    const start = spans[2 * cell];
    const length = spans[2 * cell + 1] - start;
    if (length > INLINE_BYTES || start > lastWholeRead) keyOf(view, start, start + length, keys, at);
    else {
      // What `keyOf` gives, a word at a time.
      keys[at] = view.getInt32(start, true) & MASKS[3 * length];
      keys[at + 1] = view.getInt32(start + 4, true) & MASKS[3 * length + 1];
      keys[at + 2] = (view.getInt32(start + 8, true) & MASKS[3 * length + 2]) | (length << 24);
    }
    keys[at + 3] = hashKey(keys[at], keys[at + 1], keys[at + 2]);
  }
  return at;
}

/** Numbers byte strings in the order of their first sight. */
export class Interner {
  readonly strings = new StringList();
  /** [slots, 4]: the number plus one, or 0 for a free slot, and then a, b and c of the key. */
  private slots = new Int32Array(4 * 32);
  /** [GROUP_KEYS, 4], and a last cell that keeps the early loads from being optimised away. */
  private readonly keys = new Int32Array(4 * GROUP_KEYS + 1);

  /** Writes the number of each of the `cells` to `out`. `spans` is [out.length, 2]: starts and ends in `bytes`. */
  intern(bytes: Uint8Array, spans: Int32Array, [first, step, nextStep]: Cells, out: Int32Array): void {
    const view = viewOf(bytes);
    const groupCells = (GROUP_KEYS / 2) * (step + nextStep);
    for (; first < out.length; first += groupCells) {
      const group: Cells = [first, step, nextStep];
      const used = writeKeys(view, spans, group, Math.min(out.length, first + groupCells), this.keys);
      while (this.strings.length + used / 4 > (MAX_LOAD * this.slots.length) / 4) this.grow();
      if (this.slots.length > CACHED_WORDS) this.preload(used);
      this.findGroup(used, bytes, spans, group, out);
    }
  }

  /** Numbers whole strings: string i is `bytes[offsets[i] .. offsets[i + 1]]`. */
  internAll(bytes: Uint8Array, offsets: Int32Array): Int32Array {
    const out = new Int32Array(Math.max(0, offsets.length - 1));
    const spans = new Int32Array(2 * out.length);
    for (let at = 0; at < spans.length; at++) spans[at] = offsets[(at + 1) >>> 1];
    this.intern(bytes, spans, [0, 1, 1], out);
    return out;
  }

  /** The table without its keys, for lookups on disk: linear probing from `hashId`, numbers plus one. */
  index(): Int32Array {
    const index = new Int32Array(this.slots.length / 4);
    for (let slot = 0; slot < index.length; slot++) index[slot] = this.slots[4 * slot];
    return index;
  }

  private preload(used: number): void {
    const { keys, slots } = this;
    const mask = slots.length - 1;
    let touched = 0;
    for (let key = 0; key < used; key += 4) touched |= slots[(keys[key + 3] << 2) & mask];
    keys[keys.length - 1] = touched;
  }

  private findGroup(used: number, bytes: Uint8Array, spans: Int32Array, cells: Cells, out: Int32Array): void {
    const { keys, slots, strings } = this;
    const mask = slots.length - 1;
    const toggle = cells[1] ^ cells[2];
    for (let key = 0, cell = cells[0], step = cells[1]; key < used; key += 4, cell += step, step ^= toggle) {
      const a = keys[key];
      const b = keys[key + 1];
      const c = keys[key + 2];
      let slot = (keys[key + 3] << 2) & mask;
      let found: number;
      for (; (found = slots[slot]) !== 0; slot = (slot + 4) & mask) {
        if (((slots[slot + 1] ^ a) | (slots[slot + 2] ^ b) | (slots[slot + 3] ^ c)) !== 0) continue;
        if (c !== LONG || this.holds(found - 1, bytes, spans[2 * cell], spans[2 * cell + 1])) break;
      }
      if (found === 0) {
        strings.pushBytes(bytes, spans[2 * cell], spans[2 * cell + 1]);
        slots[slot] = found = strings.length;
        slots[slot + 1] = a;
        slots[slot + 2] = b;
        slots[slot + 3] = c;
      }
      out[cell] = found - 1;
    }
  }

  private holds(number: number, bytes: Uint8Array, start: number, end: number): boolean {
    const own = this.strings.bytes;
    let at = this.strings.offsets.values[number];
    while (start < end) if (own[at++] !== bytes[start++]) return false;
    return true;
  }

  private grow(): void {
    const old = this.slots;
    const slots = (this.slots = new Int32Array((old.length < SMALL_WORDS ? 4 : 2) * old.length));
    const mask = slots.length - 1;
    for (let from = 0; from < old.length; from += 4) {
      if (old[from] === 0) continue;
      let slot = (hashKey(old[from + 1], old[from + 2], old[from + 3]) << 2) & mask;
      while (slots[slot] !== 0) slot = (slot + 4) & mask;
      for (let word = 0; word < 4; word++) slots[slot + word] = old[from + word];
    }
  }
}
