import { StringList } from './lists';

/**
 * Numbering ids is most of an import, and nearly all of it is waiting for memory. So a slot holds a short id itself,
 * which makes a lookup one cache miss, and ids are looked up in groups, whose misses overlap.
 */
const INLINE_BYTES = 11;
const LONG = -1;
const GROUP_ROWS = 128;
const MAX_LOAD = 0.7;

/** [length, 3]: keeps the first `length` bytes of three little-endian words. */
const MASKS = Int32Array.from({ length: 3 * (INLINE_BYTES + 1) }, (_, at) => {
  const bytes = Math.floor(at / 3) - 4 * (at % 3);
  return bytes >= 4 ? -1 : (1 << (8 * Math.max(0, bytes))) - 1;
});

const padded = new DataView(new ArrayBuffer(12));
const viewOf = (bytes: Uint8Array): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

function mix(hash: number, word: number): number {
  hash = Math.imul(hash ^ word, 0x9e3779b1);
  return hash ^ (hash >>> 15);
}

function hashKey(a: number, b: number, c: number): number {
  return mix(mix(mix(mix(0, a), b), c), 0);
}

/** Writes [hash, a, b, c] at `keys[at]`. A short id is its bytes and length; a long one its hash, length and LONG. */
function writeKey(view: DataView, size: number, start: number, end: number, keys: Int32Array, at: number): void {
  const length = end - start;
  let a = 0;
  let b = length;
  let c = LONG;
  if (length > INLINE_BYTES) {
    for (let from = start; from < end - 4; from += 4) a = mix(a, view.getInt32(from, true));
    a = mix(a, view.getInt32(end - 4, true));
  } else {
    if (start + 12 > size) {
      for (let i = 0; i < length; i++) padded.setUint8(i, view.getUint8(start + i));
      view = padded;
      start = 0;
    }
    a = view.getInt32(start, true) & MASKS[3 * length];
    b = view.getInt32(start + 4, true) & MASKS[3 * length + 1];
    c = (view.getInt32(start + 8, true) & MASKS[3 * length + 2]) | (length << 24);
  }
  keys[at] = hashKey(a, b, c);
  keys[at + 1] = a;
  keys[at + 2] = b;
  keys[at + 3] = c;
}

/** Where the search for an id starts in `Interner.index()`, before masking. Part of the store's format. */
export function hashId(id: string): number {
  const bytes = Buffer.from(id);
  const key = new Int32Array(4);
  writeKey(viewOf(bytes), bytes.length, 0, bytes.length, key, 0);
  return key[0];
}

/** Numbers byte strings in the order of their first sight. */
export class Interner {
  readonly strings = new StringList();
  /** [slots, 4]: the number plus one, or 0 for a free slot, and then a, b and c of the key. */
  private slots = new Int32Array(4 * 16);
  /** [2 × GROUP_ROWS, 4], and a last cell that keeps the early loads from being optimised away. */
  private readonly keys = new Int32Array(8 * GROUP_ROWS + 1);

  /**
   * Numbers one or two `fields` of each row, and writes each number to its place in `out`.
   * `out` is [rows, width]; `spans` is [rows, width, 2], starts and ends in `bytes`.
   */
  intern(bytes: Uint8Array, spans: Int32Array, width: number, fields: readonly number[], out: Int32Array): void {
    const view = viewOf(bytes);
    const { keys } = this;
    for (let first = 0; first < out.length; first += width * GROUP_ROWS) {
      const last = Math.min(out.length, first + width * GROUP_ROWS);
      let used = 0;
      for (let row = first; row < last; row += width) {
        for (let i = 0; i < fields.length; i++, used += 4) {
          const cell = row + fields[i];
          writeKey(view, bytes.length, spans[2 * cell], spans[2 * cell + 1], keys, used);
        }
      }
      while (this.strings.length + used / 4 > (MAX_LOAD * this.slots.length) / 4) this.grow();
      this.preload(used);
      for (let row = first, key = 0; row < last; row += width) {
        for (let i = 0; i < fields.length; i++, key += 4) {
          const cell = row + fields[i];
          out[cell] = this.find(key, bytes, spans[2 * cell], spans[2 * cell + 1]);
        }
      }
    }
  }

  /** Numbers whole strings: string i is `bytes[offsets[i] .. offsets[i + 1]]`. */
  internAll(bytes: Uint8Array, offsets: Int32Array): Int32Array {
    const out = new Int32Array(Math.max(0, offsets.length - 1));
    const spans = new Int32Array(2 * out.length);
    for (let at = 0; at < spans.length; at++) spans[at] = offsets[(at + 1) >>> 1];
    this.intern(bytes, spans, 1, [0], out);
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
    for (let key = 0; key < used; key += 4) touched |= slots[(keys[key] << 2) & mask];
    keys[keys.length - 1] = touched;
  }

  private find(key: number, bytes: Uint8Array, start: number, end: number): number {
    const { keys, slots } = this;
    const mask = slots.length - 1;
    const a = keys[key + 1];
    const b = keys[key + 2];
    const c = keys[key + 3];
    let slot = (keys[key] << 2) & mask;
    for (; slots[slot] !== 0; slot = (slot + 4) & mask) {
      if (slots[slot + 1] !== a || slots[slot + 2] !== b || slots[slot + 3] !== c) continue;
      if (c !== LONG || this.holds(slots[slot] - 1, bytes, start, end)) return slots[slot] - 1;
    }
    this.strings.pushBytes(bytes, start, end);
    slots[slot] = this.strings.length;
    slots[slot + 1] = a;
    slots[slot + 2] = b;
    slots[slot + 3] = c;
    return slots[slot] - 1;
  }

  private holds(number: number, bytes: Uint8Array, start: number, end: number): boolean {
    const own = this.strings.bytes;
    let at = this.strings.offsets.values[number];
    while (start < end) if (own[at++] !== bytes[start++]) return false;
    return true;
  }

  private grow(): void {
    const old = this.slots;
    const slots = (this.slots = new Int32Array(2 * old.length));
    const mask = slots.length - 1;
    for (let from = 0; from < old.length; from += 4) {
      if (old[from] === 0) continue;
      let slot = (hashKey(old[from + 1], old[from + 2], old[from + 3]) << 2) & mask;
      while (slots[slot] !== 0) slot = (slot + 4) & mask;
      for (let word = 0; word < 4; word++) slots[slot + word] = old[from + word];
    }
  }
}
