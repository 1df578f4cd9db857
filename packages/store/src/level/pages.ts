import { damagedStore, storageError, type Database } from './folder';

const PAGE_BITS = 16;
export const PAGE_BYTES = 1 << PAGE_BITS;
const SHORT_BYTES = 128;
const BATCH_BYTES = 64 * PAGE_BYTES;

/** A run of bytes that starts a page and goes on through the following ones. */
export interface Extent {
  page: number;
  bytes: number;
}

/** Pages are numbered as they are written, so keys only rise and LevelDB never has to merge its files. */
export const pageKey = (page: number): string => `p${page.toString(16).padStart(8, '0')}`;

export const endPage = ({ page, bytes }: Extent): number => page + Math.ceil(bytes / PAGE_BYTES);

export class PageReader {
  private last: { page: number; bytes: Buffer } = { page: -1, bytes: Buffer.alloc(0) };

  constructor(
    private readonly db: Database,
    private readonly folder: string,
  ) {}

  page(page: number): Buffer {
    if (page === this.last.page) return this.last.bytes;
    let bytes: Buffer | undefined;
    try {
      bytes = this.db.getSync(pageKey(page));
    } catch (error) {
      throw storageError(this.folder, error);
    }
    if (!bytes) throw damagedStore(this.folder, `page ${page} is missing`);
    this.last = { page, bytes };
    return bytes;
  }

  /** Fills `target` with the bytes from `offset` on, counted from the start of `page`. */
  copy(page: number, offset: number, target: Uint8Array): void {
    page += Math.floor(offset / PAGE_BYTES);
    for (let from = offset % PAGE_BYTES, at = 0; at < target.length; from = 0) {
      at += this.page(page++).copy(target, at, from);
    }
  }
}

/** One stored array. Small reads keep the pages that they touch; whole reads keep none. */
export class PagedArray {
  private readonly kept: (Buffer | undefined)[];

  constructor(
    private readonly reader: PageReader,
    private readonly extent: Extent = { page: 0, bytes: 0 },
  ) {
    this.kept = new Array(endPage(extent) - extent.page);
  }

  /** In 32-bit integers. */
  get length(): number {
    return this.extent.bytes / 4;
  }

  private page(index: number): Buffer {
    return (this.kept[index] ??= this.reader.page(this.extent.page + index));
  }

  /** An array may be shorter than the ids that it is indexed by: the rest reads as 0. */
  int(index: number): number {
    if (index >= this.length) return 0;
    return this.page(index >>> (PAGE_BITS - 2)).readInt32LE((index << 2) & (PAGE_BYTES - 1));
  }

  /** For an array of running totals: where entry `index` starts. Entries past the end are empty. */
  offset(index: number): number {
    return this.length === 0 ? 0 : this.int(Math.min(index, this.length - 1));
  }

  text(start: number, end: number): string {
    if (start === end) return '';
    const from = start & (PAGE_BYTES - 1);
    if (from + end - start <= PAGE_BYTES)
      return this.page(start >>> PAGE_BITS).toString('utf8', from, from + end - start);
    const bytes = Buffer.allocUnsafe(end - start);
    this.reader.copy(this.extent.page, start, bytes);
    return bytes.toString();
  }

  allBytes(): Buffer {
    const bytes = Buffer.allocUnsafeSlow(this.extent.bytes);
    this.reader.copy(this.extent.page, 0, bytes);
    return bytes;
  }

  allInts(): Int32Array {
    return new Int32Array(this.allBytes().buffer, 0, this.length);
  }
}

/** Appends extents, one at a time, while LevelDB writes earlier pages on another thread. */
export class PageWriter {
  private buffer = Buffer.allocUnsafeSlow(2 * BATCH_BYTES);
  /** Holds the batch that is being written. */
  private spare = Buffer.allocUnsafeSlow(2 * BATCH_BYTES);
  private used = 0;
  private writing: Promise<void> = Promise.resolve();
  private open: Extent;

  constructor(
    private readonly db: Database,
    private nextPage: number,
    private readonly checkStop: () => void,
  ) {
    this.open = { page: nextPage, bytes: 0 };
  }

  /** Where the next byte will go: [page, offset in it]. */
  get position(): [number, number] {
    return [this.nextPage + Math.floor(this.used / PAGE_BYTES), this.used % PAGE_BYTES];
  }

  /** Whether an extent has been begun. */
  get appended(): boolean {
    return this.open.bytes + this.used > 0;
  }

  /** Time to `flush`. */
  get full(): boolean {
    return this.used >= BATCH_BYTES;
  }

  private reserve(bytes: number): void {
    if (this.used + bytes <= this.buffer.length) return;
    this.buffer = Buffer.concat([this.buffer.subarray(0, this.used)], 2 * (this.used + bytes));
  }

  /** Returns the number of bytes. */
  appendText(text: string): number {
    this.reserve(3 * text.length);
    const bytes = this.buffer.write(text, this.used);
    this.used += bytes;
    return bytes;
  }

  append(source: Buffer, start: number, end: number): number {
    this.reserve(end - start);
    const { buffer } = this;
    // Most are names, too short to repay the cost of a call to `copy`.
    if (end - start > SHORT_BYTES) source.copy(buffer, this.used, start, end);
    else for (let from = start, to = this.used; from < end;) buffer[to++] = source[from++];
    this.used += end - start;
    return end - start;
  }

  /** Queues pages. Their bytes must not change until `settled`. */
  private send(bytes: Buffer): void {
    const first = this.nextPage;
    const pages = Math.ceil(bytes.length / PAGE_BYTES);
    this.nextPage += pages;
    this.open.bytes += bytes.length;
    this.writing = this.writing.then(() => {
      this.checkStop();
      // A chained batch would keep its native copy until a garbage collection, which may be hundreds of MB away.
      return this.db.batch(
        Array.from({ length: pages }, (_, page) => ({
          type: 'put' as const,
          key: pageKey(first + page),
          value: bytes.subarray(page * PAGE_BYTES, (page + 1) * PAGE_BYTES),
        })),
      );
    });
    // A failure is met by the next wait; until then it must not count as unhandled.
    this.writing.catch(() => undefined);
  }

  /** Sends the whole pages that have been appended, once all before them are written. */
  async flush(): Promise<void> {
    await this.writing;
    const whole = this.used - (this.used % PAGE_BYTES);
    this.send(this.buffer.subarray(0, whole));
    [this.buffer, this.spare] = [this.spare, this.buffer];
    this.spare.copy(this.buffer, 0, whole, this.used);
    this.used -= whole;
  }

  /** Ends the extent that is being appended to. */
  finish(): Extent {
    if (this.used > 0) this.send(Buffer.from(this.buffer.subarray(0, this.used)));
    const finished = this.open;
    this.used = 0;
    this.open = { page: this.nextPage, bytes: 0 };
    return finished;
  }

  /** Queues an array as an extent of its own. */
  write({ buffer, byteOffset, byteLength }: ArrayBufferView): Extent {
    for (let at = 0; at < byteLength; at += BATCH_BYTES) {
      this.send(Buffer.from(buffer, byteOffset + at, Math.min(BATCH_BYTES, byteLength - at)));
    }
    return this.finish();
  }

  /** Resolves when LevelDB has all that was sent. */
  settled(): Promise<void> {
    return this.writing;
  }
}
