import { type Options, parse } from 'csv-parse';
import { parse as parseAll } from 'csv-parse/sync';
import { stringify } from 'csv-stringify/sync';
import { type GraphBatch, InputError } from 'keplm/core';
import { BadRow } from '../bad-row';
import { Collector, type ReadContext } from '../collector';
import { MAX_LINE_BYTES } from '../limits';
import type { TextFile } from '../text-file';
import { type Cells, collectCells, findLayout, isBlank, pickCells } from './table';
import { RowScanner } from './row-scanner';
import { SEPARATORS, findSeparator, headerSeparator } from './separator';

const QUOTE = 0x22;
/** Excel's way to name the separator, on a line of its own. */
const SEPARATOR_LINE = /^sep=.$/i;

const UNCLOSED_QUOTE = new BadRow(
  'a quote in this row is never closed',
  'Put the field in quotes and double each quote inside it',
);

/** An opening quote that is never rightly closed stays in the field, which then runs on to the next quote. */
export const swallowedRows = (cell: string): boolean => cell.startsWith('"') && cell.includes('\n');

const countLineFeeds = (cells: string[]): number =>
  cells.reduce((sum, cell) => (cell.includes('\n') ? sum + cell.split('\n').length - 1 : sum), 0);

/** Triples in CSV with RFC 4180 quoting. `collect` gives a row its meaning. */
export async function* readCsv(
  file: TextFile,
  context: ReadContext,
  collect: (cells: Cells, found: Collector, context: ReadContext) => void = collectCells,
): AsyncGenerator<GraphBatch> {
  const delimiter = context.separator ?? headerSeparator(file.sample) ?? findSeparator(file.sample) ?? ',';
  const firstRow = file.sample.find((line) => line.split(delimiter).length >= 3) ?? '';
  const options: Options = {
    delimiter,
    record_delimiter: ['\r\n', '\n'],
    relax_column_count: true,
    // Only a table typed as "a, b, c" is trimmed. In any other, a space belongs to its name.
    trim: /\S/.test(delimiter) && firstRow.split(delimiter).every((cell, at) => at === 0 || cell.startsWith(' ')),
    // Typed tables hold quotes inside unquoted fields, as in 5" disk.
    relax_quotes: true,
    max_record_size: MAX_LINE_BYTES,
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

  const parser = parse(options);
  let nextLine = 1;
  let index = 0;
  const take = (cells: string[]): void => {
    file.line = nextLine;
    nextLine += 1 + countLineFeeds(cells);
    takeRow(cells, index++);
  };
  // Reading records as they are pushed costs far less than awaiting each.
  const records: string[][] = [];
  parser.on('data', (cells: string[]) => records.push(cells)).on('error', () => undefined);
  const feed = async (block?: Buffer): Promise<void> => {
    const error = await new Promise<Error | null | undefined>((done) =>
      block ? parser.write(block, done) : parser.once('close', () => done(parser.errored)).end(),
    );
    records.splice(0).forEach(take);
    if (!error) return;
    // With quotes and widths relaxed, the parser fails only at the end of the file or of the longest record allowed.
    const { problem, remedy } = UNCLOSED_QUOTE;
    throw new InputError({ file: file.name, line: nextLine }, problem, remedy, { cause: error });
  };
  // Until the first quote, a row is just a line to split, and the scanner does that many times faster than the parser.
  const isPlain = collect === collectCells && !options.trim && /^[\t -~]$/.test(delimiter);
  let scanner = isPlain ? new RowScanner(file, layout, delimiter.charCodeAt(0)) : undefined;
  for await (const block of file.checkedBlocks()) {
    if (block.includes(QUOTE)) scanner = undefined;
    if (scanner) {
      const batch = scanner.read(block, context, (row) => takeRow(row.split(delimiter), file.line - 1));
      if (batch.count > 0) yield batch;
      [index, nextLine] = [file.line, file.line + 1];
    } else await feed(block);
    yield* found.flush();
  }
  await feed();
  yield* found.flush();
}
