import { isUtf8 } from 'node:buffer';
import type { TripleBatch } from 'keplm/core';
import type { Place } from '../collector';
import { CR, LF, type TextFile } from '../text-file';
import type { Layout } from './table';

const SPACE = 0x20;
const QUOTE = 0x22;

/**
 * Finds the fields of ordinary rows without making a string: this is the path that tens of millions of rows take.
 * Any row that needs a closer look is handed back as text.
 */
export class RowScanner {
  private spans = new Int32Array(6 << 16);
  private count = 0;
  /** Where each column of the current row starts, and where one more would. */
  private readonly starts: Int32Array;

  /** Joined files repeat their header. */
  private readonly header?: Buffer;

  constructor(
    private readonly file: TextFile,
    private readonly layout: Layout,
    private readonly separator: number,
  ) {
    this.starts = new Int32Array(layout.width + 1);
    if (layout.headerRow >= 0) this.header = Buffer.from(file.sample[layout.headerRow]);
  }

  /** The block's ordinary rows. The batch is valid until the next call. */
  read(block: Buffer, { split, role }: Place, takeOddRow: (row: string) => void): TripleBatch {
    const { file, layout } = this;
    const canScan = layout.flags.length <= 1 && isUtf8(block);
    this.count = 0;
    for (let row = 0; row < block.length;) {
      if (canScan && file.line > layout.headerRow) {
        const before = this.count;
        row = this.scan(block, row);
        file.line += this.count - before;
        if (row === block.length) break;
      }
      const next = block.indexOf(LF, row) + 1;
      for (const text of file.linesOf(block.subarray(row, next))) takeOddRow(text);
      row = next;
    }
    return { kind: 'triples', split, role, count: this.count, bytes: block, spans: this.spans };
  }

  /** Takes rows from `from` to the first odd one, and returns where it stopped. */
  private scan(block: Buffer, from: number): number {
    const { starts, header, separator } = this;
    const flags = this.layout.flags[0] ?? -1;
    const { width } = this.layout;
    const [head, relation, tail] = this.layout.fields;
    const headerLength = header?.length ?? -1;
    let { spans } = this;
    let filled = 6 * this.count;
    let row = from;
    while (row < block.length) {
      let at = row;
      let column = 0;
      let byte: number;
      do {
        starts[column++] = at;
        // Every block ends with a line feed, which ends this loop.
        while ((byte = block[at++]) > CR && byte !== separator);
      } while (byte === separator && column < width);
      starts[column] = at;
      const length = at - 1 - row;
      if (byte === CR) byte = block[at++];
      if (byte !== LF || column < width || block[row] === SPACE) break;
      if (flags >= 0 && starts[flags + 1] - starts[flags] > 1) break;
      if (length === headerLength && header?.compare(block, row, row + length) === 0) break;

      if (filled === spans.length) spans = this.grow();
      const headLength = (spans[filled + 1] = starts[head + 1] - 1) - (spans[filled] = starts[head]);
      const relationLength = (spans[filled + 3] = starts[relation + 1] - 1) - (spans[filled + 2] = starts[relation]);
      const tailLength = (spans[filled + 5] = starts[tail + 1] - 1) - (spans[filled + 4] = starts[tail]);
      if (headLength === 0 || relationLength === 0 || tailLength === 0) break;
      const opensQuote =
        block[starts[head]] === QUOTE || block[starts[relation]] === QUOTE || block[starts[tail]] === QUOTE;
      if (opensQuote && block.subarray(row, at).includes('""')) break;
      filled += 6;
      row = at;
    }
    this.count = filled / 6;
    return row;
  }

  private grow(): Int32Array<ArrayBuffer> {
    const larger = new Int32Array(2 * this.spans.length);
    larger.set(this.spans);
    return (this.spans = larger);
  }
}
