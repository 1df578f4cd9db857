/** Strings by dense index, kept as UTF-8 outside the JavaScript heap. An absent value is the empty string. */
export class StringColumn {
  constructor(
    readonly bytes: Buffer,
    /** [length + 1]: string i is `bytes[offsets[i] .. offsets[i + 1]]`. */
    readonly offsets: Uint32Array,
  ) {}

  static from(strings: readonly string[]): StringColumn {
    const offsets = new Uint32Array(strings.length + 1);
    strings.forEach((text, i) => (offsets[i + 1] = offsets[i] + Buffer.byteLength(text)));
    const bytes = Buffer.alloc(offsets[strings.length]);
    strings.forEach((text, i) => bytes.write(text, offsets[i]));
    return new StringColumn(bytes, offsets);
  }

  get length(): number {
    return this.offsets.length - 1;
  }

  get(index: number): string {
    return this.bytes.toString('utf8', this.offsets[index], this.offsets[index + 1]);
  }

  *[Symbol.iterator](): IterableIterator<string> {
    for (let index = 0; index < this.length; index++) yield this.get(index);
  }
}
