// Growing lists outside the JavaScript heap, which no limit of V8's on maps, arrays or strings applies to.
import { KgError } from 'keplm/core';

const MAX_BYTES = 2 ** 31 - 1;
const MAX_BLOCK_ROWS = 1 << 20;

export class IntList {
  length: number;

  constructor(public values: Int32Array = new Int32Array(0)) {
    this.length = values.length;
  }

  /** Lengthens the list with zeros, if it is shorter. */
  extend(length: number): Int32Array {
    if (length > this.values.length) {
      const grown = new Int32Array(Math.max(64, 2 * length));
      grown.set(this.values);
      this.values = grown;
    }
    if (length > this.length) this.length = length;
    return this.values;
  }

  push(value: number): void {
    this.extend(this.length + 1)[this.length - 1] = value;
  }

  view(): Int32Array {
    return this.values.subarray(0, this.length);
  }
}

export class StringList {
  /** [length + 1] */
  readonly offsets: IntList;
  private used: number;

  constructor(
    public bytes: Buffer = Buffer.alloc(0),
    offsets: Int32Array = new Int32Array(0),
  ) {
    this.offsets = new IntList(offsets);
    this.offsets.extend(1);
    this.used = bytes.length;
  }

  static checkSize(bytes: number): number {
    if (bytes <= MAX_BYTES) return bytes;
    const problem =
      'The ids, names, aliases, types and literal values of a store may each take 2 GiB, and one takes more';
    throw new KgError('KG_LIMIT', problem, 'Import a part of the graph');
  }

  get length(): number {
    return this.offsets.length - 1;
  }

  private reserve(bytes: number): void {
    if (this.used + bytes <= this.bytes.length) return;
    StringList.checkSize(this.used + bytes);
    const grown = Buffer.allocUnsafeSlow(Math.min(MAX_BYTES, 2 * (this.used + bytes)));
    this.bytes.copy(grown, 0, 0, this.used);
    this.bytes = grown;
  }

  pushBytes(source: Uint8Array, start: number, end: number): void {
    this.reserve(end - start);
    const { bytes } = this;
    let { used } = this;
    for (let at = start; at < end; at++) bytes[used++] = source[at];
    this.offsets.push((this.used = used));
  }

  pushText(text: string): void {
    this.reserve(3 * text.length);
    this.offsets.push((this.used += this.bytes.write(text, this.used)));
  }

  get(index: number): string {
    return this.bytes.toString('utf8', this.offsets.values[index], this.offsets.values[index + 1]);
  }

  view(): Buffer {
    return this.bytes.subarray(0, this.used);
  }
}

/** Rows of three integers, in blocks, so that growing copies nothing. */
export class RowList {
  count = 0;
  private blocks: Int32Array[] = [];
  private block = new Int32Array(0);
  private used = 0;

  private reserve(rows: number): number {
    if (this.used + 3 * rows > this.block.length) {
      this.blocks.push(this.block.subarray(0, this.used));
      this.block = new Int32Array(3 * Math.max(rows, Math.min(this.count, MAX_BLOCK_ROWS)));
      this.used = 0;
    }
    this.count += rows;
    return (this.used += 3 * rows) - 3 * rows;
  }

  /** [rows, 3], for the caller to fill. */
  add(rows: number): Int32Array {
    const start = this.reserve(rows);
    return this.block.subarray(start, this.used);
  }

  push(first: number, second: number, third: number): void {
    const at = this.reserve(1);
    this.block[at] = first;
    this.block[at + 1] = second;
    this.block[at + 2] = third;
  }

  /** Hands the blocks over, so that they can be freed as soon as they are used. */
  take(): Int32Array[] {
    const blocks = [...this.blocks, this.block.subarray(0, this.used)];
    [this.blocks, this.block, this.used] = [[], new Int32Array(0), 0];
    return blocks;
  }
}
