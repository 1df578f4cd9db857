import { toRows, type Adjacency } from '../adjacency';
import type { PagedArray } from './pages';
import type { Draft, Version } from './version';

/** An `Adjacency` read page by page. Keys past the end have no rows. */
export class StoredAdjacency {
  private readonly starts: PagedArray;
  private readonly pairs: PagedArray;

  constructor(
    version: Version,
    private readonly name: string,
  ) {
    this.starts = version.array(`${name}/starts`);
    this.pairs = version.array(`${name}/pairs`);
  }

  get keyCount(): number {
    return Math.max(0, this.starts.length - 1);
  }

  get rowCount(): number {
    return this.pairs.length / 2;
  }

  start(key: number): number {
    return this.starts.offset(key);
  }

  label(row: number): number {
    return this.pairs.int(2 * row);
  }

  other(row: number): number {
    return this.pairs.int(2 * row + 1);
  }

  /** The first row of `key` whose other is at least this, or the end of its rows. */
  seek(key: number, other: number): number {
    let low = this.start(key);
    for (let high = this.start(key + 1); low < high;) {
      const middle = (low + high) >>> 1;
      if (this.other(middle) < other) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  has(key: number, label: number, other: number): boolean {
    for (let row = this.seek(key, other), end = this.seek(key, other + 1); row < end; row++) {
      if (this.label(row) === label) return true;
    }
    return false;
  }

  load(): Adjacency {
    return { starts: this.starts.allInts(), pairs: this.pairs.allInts() };
  }

  /** [rows, 3] */
  loadRows(): Int32Array {
    return toRows(this.load());
  }

  replace(draft: Draft, { starts, pairs }: Adjacency): void {
    draft.put(`${this.name}/starts`, pairs.length === 0 ? pairs : starts);
    draft.put(`${this.name}/pairs`, pairs);
  }
}
