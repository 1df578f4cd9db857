import type { GraphBatch } from 'keplm/core';
import { Collector, type ReadContext } from '../collector';
import type { TextFile } from '../text-file';
import { isBlank, unquoted } from './cells';
import { RowScanner } from './row-scanner';
import { collectCells, findLayout, pickCells } from './table';

const TAB = 0x09;

/** Tab-separated triples. Quotes are ordinary characters, except where a spreadsheet has doubled them. */
export async function* readTsv(file: TextFile, context: ReadContext): AsyncGenerator<GraphBatch> {
  const sample = file.sample.map((line) => line.split('\t'));
  const layout = findLayout(sample, file.name, context);
  const header = layout.headerRow < 0 ? undefined : file.sample[layout.headerRow];
  const scanner = new RowScanner(file, layout, TAB);
  const found = new Collector(context);
  const parseOddRow = (row: string): void => {
    const cells = row.split('\t').map(unquoted);
    if (file.line <= layout.headerRow + 1 || row === header || isBlank(cells)) return;
    collectCells(pickCells(cells, layout, 'tab', context), found, context);
  };
  for await (const block of file.blocks()) {
    const batch = scanner.read(block, context, (row) => file.attempt(row, parseOddRow));
    if (batch.count > 0) yield batch;
    yield* found.flush();
  }
}
