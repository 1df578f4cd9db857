// Growing lists outside the JavaScript heap, where a Map would end at 2^24 entries.
import { KgError, type StringColumn } from 'keplm/core';

const MAX_BYTES = 2 ** 31 - 1;
const SPARE_BYTES = 4096;

/** The array itself if it has `length` places, or else a longer copy. */
export function withRoom(values: Int32Array, length: number): Int32Array {
  if (length <= values.length) return values;
  const grown = new Int32Array(2 * length);
  grown.set(values);
  return grown;
}

/** Numbers strings in the order of their first sight. */
export class StringTable {
  length = 0;
  private bytes: Buffer = Buffer.alloc(0);
  /** [length + 1] */
  private offsets: Int32Array = new Int32Array(1);
  /** Each string's number plus one, by linear probing. At most half are taken. */
  private slots = new Int32Array(16);

  /** The column's strings must all differ. They keep their numbers. */
  constructor(column?: StringColumn) {
    if (!column) return;
    // Spare bytes, so that staging a string to look it up does not double the buffer.
    this.bytes = Buffer.concat([column.bytes], column.bytes.length + SPARE_BYTES);
    [this.length, this.offsets] = [column.length, new Int32Array(column.offsets)];
    this.rehash();
  }

  get(index: number): string {
    return this.bytes.toString('utf8', this.offsets[index], this.offsets[index + 1]);
  }

  /** -1 for a string that is not in the table. */
  indexOf(text: string): number {
    return this.slots[this.slotOf(this.stage(text))] - 1;
  }

  intern(text: string): number {
    const end = this.stage(text);
    const slot = this.slotOf(end);
    if (this.slots[slot] !== 0) return this.slots[slot] - 1;
    this.slots[slot] = ++this.length;
    (this.offsets = withRoom(this.offsets, this.length + 1))[this.length] = end;
    if (2 * this.length > this.slots.length) this.rehash();
    return this.length - 1;
  }

  /** Writes the text after the last string, and returns where it ends. */
  private stage(text: string): number {
    const start = this.offsets[this.length];
    const needed = start + 3 * text.length;
    if (needed > MAX_BYTES) throw new KgError('KG_LIMIT', 'The names take over 2 GiB', 'Use a part of the input');
    if (needed > this.bytes.length) this.bytes = Buffer.concat([this.bytes], Math.min(MAX_BYTES, 2 * needed));
    for (let at = 0; at < text.length; at++) {
      const unit = text.charCodeAt(at);
      // For a short ASCII id, the native call costs more than the copying.
      if (unit > 0x7f) return start + this.bytes.write(text, start);
      this.bytes[start + at] = unit;
    }
    return start + text.length;
  }

  private firstSlot(start: number, end: number): number {
    let hash = 0;
    for (let at = start; at < end; at++) hash = Math.imul(hash ^ this.bytes[at], 0x9e3779b1) ^ (hash >>> 13);
    return (hash ^ (hash >>> 16)) & (this.slots.length - 1);
  }

  /** The slot of the staged text, or the free one that it would take. */
  private slotOf(end: number): number {
    const { bytes, offsets, slots } = this;
    const start = offsets[this.length];
    for (let slot = this.firstSlot(start, end); ; slot = (slot + 1) & (slots.length - 1)) {
      if (slots[slot] === 0) return slot;
      let [own, at] = [offsets[slots[slot] - 1], start];
      if (offsets[slots[slot]] - own !== end - start) continue;
      while (at < end && bytes[own++] === bytes[at]) at++;
      if (at === end) return slot;
    }
  }

  private rehash(): void {
    const slots = (this.slots = new Int32Array(2 ** Math.ceil(Math.log2(2 * this.length + 16))));
    for (let index = 0; index < this.length; index++) {
      let slot = this.firstSlot(this.offsets[index], this.offsets[index + 1]);
      while (slots[slot] !== 0) slot = (slot + 1) & (slots.length - 1);
      slots[slot] = index + 1;
    }
  }
}

/** A count for each string. */
export class StringCounts {
  readonly strings = new StringTable();
  private counts: Int32Array = new Int32Array(0);

  add(text: string, count = 1): void {
    const index = this.strings.intern(text);
    (this.counts = withRoom(this.counts, index + 1))[index] += count;
  }

  get(text: string): number {
    return this.counts[this.strings.indexOf(text)] ?? 0;
  }

  /** Those counted at least once, in the order of their first sight. */
  *[Symbol.iterator](): Generator<[text: string, count: number]> {
    for (let index = 0; index < this.strings.length; index++) {
      if (this.counts[index] > 0) yield [this.strings.get(index), this.counts[index]];
    }
  }
}
