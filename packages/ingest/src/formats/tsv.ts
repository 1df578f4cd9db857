import { isUtf8 } from 'node:buffer';
import type { GraphBatch } from 'keplm/core';
import { Collector, type ReadContext } from '../collector';
import { CR, LF, type TextFile } from '../text-file';
import { type Layout, collectCells, findLayout, isBlank, pickCells } from './table';

const TAB = 0x09;
const SPACE = 0x20;

/**
 * Finds the fields of ordinary rows without making a string: this is the path that tens of millions of rows take.
 * It stops at any row that needs a closer look.
 */
class RowScanner {
  spans = new Int32Array(6 << 16);
  count = 0;
  /** Where each column of the current row starts, and where one more would. */
  private readonly starts: Int32Array;

  constructor(
    private readonly layout: Layout,
    private readonly header: Buffer | undefined,
  ) {
    this.starts = new Int32Array(layout.width + 1);
  }

  /** Takes rows from `from` to the first odd one, and returns where it stopped. */
  scan(block: Buffer, from: number): number {
    const { starts, header } = this;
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
        while ((byte = block[at++]) > CR);
      } while (byte === TAB && column < width);
      starts[column] = at;
      const length = at - 1 - row;
      if (byte === CR) byte = block[at++];
      if (byte !== LF || column < width || block[row] === SPACE) break;
      if (length === headerLength && header?.compare(block, row, row + length) === 0) break;

      if (filled === spans.length) spans = this.grow();
      const headLength = (spans[filled + 1] = starts[head + 1] - 1) - (spans[filled] = starts[head]);
      const relationLength = (spans[filled + 3] = starts[relation + 1] - 1) - (spans[filled + 2] = starts[relation]);
      const tailLength = (spans[filled + 5] = starts[tail + 1] - 1) - (spans[filled + 4] = starts[tail]);
      if (headLength === 0 || relationLength === 0 || tailLength === 0) break;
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

/** Tab-separated triples. Quotes are ordinary characters. */
export async function* readTsv(file: TextFile, context: ReadContext): AsyncGenerator<GraphBatch> {
  const sample = file.sample.map((line) => line.split('\t'));
  const layout = findLayout(sample, file.name, context);
  const filled = sample.flat().filter(Boolean);
  if (filled.length > 0 && filled.every((cell) => /^".*"$/.test(cell))) {
    context.note('the quotes around every field are kept as part of the names; pass --format csv to remove them');
  }
  // Joined files repeat their header.
  const header = layout.headerRow < 0 ? undefined : file.sample[layout.headerRow];
  const scanner = new RowScanner(layout, header === undefined ? undefined : Buffer.from(header));
  const found = new Collector(context);
  const parseOddRow = (row: string): void => {
    const cells = row.split('\t');
    if (file.line <= layout.headerRow + 1 || row === header || isBlank(cells)) return;
    collectCells(pickCells(cells, layout, 'tab', context), found, context);
  };

  for await (const block of file.blocks()) {
    const canScan = layout.flags.length === 0 && isUtf8(block);
    scanner.count = 0;
    for (let row = 0; row < block.length;) {
      if (canScan && file.line > layout.headerRow) {
        const before = scanner.count;
        row = scanner.scan(block, row);
        file.line += scanner.count - before;
        if (row === block.length) break;
      }
      const next = block.indexOf(LF, row) + 1;
      for (const text of file.linesOf(block.subarray(row, next))) file.attempt(text, parseOddRow);
      row = next;
    }
    const { count, spans } = scanner;
    if (count > 0) yield { kind: 'triples', split: context.split, role: context.role, count, bytes: block, spans };
    yield* found.flush();
  }
}
