import type { Options } from 'csv-parse';
import { parse as parseAll } from 'csv-parse/sync';
import { stringify } from 'csv-stringify/sync';
import type { GraphBatch } from 'keplm/core';
import { Collector, type ReadContext } from '../collector';
import type { TextFile } from '../text-file';
import { CSV_OPTIONS, type CellRow, CsvRows, SEPARATOR_LINE, UNCLOSED_QUOTE, isBlank, swallowedRows } from './cells';
import { type Cells, collectCells, findLayout, pickCells } from './table';
import { RowScanner } from './row-scanner';
import { SEPARATORS, findSeparator, headerSeparator } from './separator';

const QUOTE = 0x22;

/** Triples in CSV with RFC 4180 quoting. `collect` gives a row its meaning. */
export async function* readCsv(
  file: TextFile,
  context: ReadContext,
  collect: (cells: Cells, found: Collector, context: ReadContext) => void = collectCells,
): AsyncGenerator<GraphBatch> {
  const delimiter = context.separator ?? headerSeparator(file.sample) ?? findSeparator(file.sample) ?? ',';
  const firstRow = file.sample.find((line) => line.split(delimiter).length >= 3) ?? '';
  const options: Options = {
    ...CSV_OPTIONS,
    delimiter,
    // Only a table typed as "a, b, c" is trimmed. In any other, a space belongs to its name.
    trim: /\S/.test(delimiter) && firstRow.split(delimiter).every((cell, at) => at === 0 || cell.startsWith(' ')),
  };
  const sample: string[][] = parseAll(file.sample.join('\n'), { ...options, skip_records_with_error: true });
  const layout = findLayout(sample, file.name, context);
  const header = layout.headerRow < 0 ? undefined : sample[layout.headerRow];
  if (!header && !context.columns && context.header === undefined && sample.some((cells) => !isBlank(cells))) {
    context.note('reading the first row as a triple; pass --header if it names the columns');
  }

  const separatorName = SEPARATORS.get(delimiter) ?? JSON.stringify(delimiter);
  const found = new Collector(context);
  const parseRow = (cells: string[]): void => {
    if (cells.some(swallowedRows)) throw UNCLOSED_QUOTE;
    collect(pickCells(cells, layout, separatorName, context), found, context);
  };
  const showRow = (cells: string[]): string => stringify([cells], { delimiter, eof: false });
  const takeRow = (cells: string[], index: number): void => {
    if (index <= layout.headerRow || isBlank(cells) || (index === 0 && SEPARATOR_LINE.test(file.sample[0]))) return;
    if (!header?.every((name, at) => name === cells[at])) file.attempt(cells, parseRow, showRow);
  };

  const rows = new CsvRows(file.name, options);
  let index = 0;
  const take = ({ cells, line }: CellRow): void => {
    file.line = line;
    takeRow(cells, index++);
  };

  // Until the first quote, a row is just a line to split, and the scanner does that many times faster than the parser.
  const isPlain = collect === collectCells && !options.trim && /^[\t -~]$/.test(delimiter);
  let scanner = isPlain ? new RowScanner(file, layout, delimiter.charCodeAt(0)) : undefined;
  for await (const block of file.checkedBlocks()) {
    if (block.includes(QUOTE)) scanner = undefined;
    if (scanner) {
      const batch = scanner.read(block, context, (row) => takeRow(row.split(delimiter), file.line - 1));
      if (batch.count > 0) yield batch;
      [index, rows.nextLine] = [file.line, file.line + 1];
    } else await rows.feed(block, take);
    yield* found.flush();
  }
  await rows.feed(undefined, take);
  yield* found.flush();
}
