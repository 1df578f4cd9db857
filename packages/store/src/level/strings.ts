import { StringColumn } from 'keplm/core';
import { StringList } from './lists';
import type { PagedArray } from './pages';
import type { Version } from './version';

/** Stored strings by number. Those past the end are empty. */
export class StoredStrings {
  private readonly bytes: PagedArray;
  private readonly offsets: PagedArray;

  constructor(version: Pick<Version, 'array'>, name: string) {
    this.bytes = version.array(`${name}/bytes`);
    this.offsets = version.array(`${name}/offsets`);
  }

  get length(): number {
    return Math.max(0, this.offsets.length - 1);
  }

  get(index: number): string {
    return this.joined(index, index + 1);
  }

  /** Strings `first` to `end - 1` run together, which is a quick way to rule all of them out of a search. */
  joined(first: number, end: number): string {
    return this.bytes.text(this.offsets.offset(first), this.offsets.offset(end));
  }

  load(): StringList {
    return new StringList(this.bytes.allBytes(), this.offsets.allInts());
  }

  /** The strings at `indexes`, in that order. */
  gather(indexes: Int32Array): StringColumn {
    const source = this.bytes.allBytes();
    const starts = this.offsets.allInts();
    const { length } = this;
    const offsets = new Uint32Array(indexes.length + 1);
    let inOrder = true;
    for (let i = 0; i < indexes.length; i++) {
      const index = indexes[i];
      offsets[i + 1] = offsets[i] + (index < length ? starts[index + 1] - starts[index] : 0);
      inOrder &&= index === i;
    }
    if (inOrder) return new StringColumn(source.subarray(0, offsets[indexes.length]), offsets);
    const bytes = Buffer.allocUnsafeSlow(offsets[indexes.length]);
    for (let i = 0; i < indexes.length; i++) {
      for (let to = offsets[i], from = starts[indexes[i]]; to < offsets[i + 1];) bytes[to++] = source[from++];
    }
    return new StringColumn(bytes, offsets);
  }
}
