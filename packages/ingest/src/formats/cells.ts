// How spreadsheets write the cells of a table, for every reader and writer of one.
import { type Options, parse } from 'csv-parse';
import { InputError } from 'keplm/core';
import { BadRow } from '../bad-row';
import { MAX_LINE_BYTES } from '../limits';

/** How many rows may stand above a header. */
export const MAX_TITLE_ROWS = 10;
/** Excel's way to name the separator, on a line of its own. */
export const SEPARATOR_LINE = /^sep=.$/i;
/** A spreadsheet whose separator is the semicolon or the tab starts a cell after those too. */
export const FORMULA_START = /((?:^|[;\t\n\r])[ "]*)([=+\-@＝＋－＠])/g;

export const UNCLOSED_QUOTE = new BadRow(
  'a quote in this row is never closed',
  'Put the field in quotes and double each quote inside it',
);

export const CSV_OPTIONS: Options = {
  record_delimiter: ['\r\n', '\n'],
  relax_column_count: true,
  // Typed tables hold quotes inside unquoted fields, as in 5" disk.
  relax_quotes: true,
  max_record_size: MAX_LINE_BYTES,
};

export const isBlank = (cells: string[]): boolean => cells.every((cell) => !/\S/.test(cell));

/** `Text A`, `text_a` and `textA` all name one column. */
export const columnKey = (name: string): string => name.toLowerCase().replace(/[\s_"-]/g, '');

/** An opening quote that is never rightly closed stays in the field, which then runs on to the next quote. */
export const swallowedRows = (cell: string): boolean => cell.startsWith('"') && cell.includes('\n');

/** Between tabs, undoes a spreadsheet's quoting of a cell that has quotes in it, which no other text resembles. */
export function unquoted(cell: string): string {
  if (!cell.startsWith('"') || !cell.endsWith('"')) return cell;
  const parts = cell.slice(1, -1).split('""');
  return parts.length > 1 && !parts.some((part) => part.includes('"')) ? parts.join('"') : cell;
}

/** Whether a tab-separated line has quotes around each of its several cells. Otherwise they are ordinary characters. */
export const quotesEveryCell = (line: string): boolean => /^"[^\t]*"(\t"[^\t]*")+$/.test(line);

/** Puts an apostrophe before whatever a spreadsheet would run as a formula. A number stays one. */
export const asSpreadsheetText = (cell: string): string =>
  Number.isNaN(Number(cell)) ? cell.replace(FORMULA_START, "$1'$2") : cell;

export interface CellRow {
  cells: string[];
  /** Where it starts, counted from 1. */
  line: number;
}

const countLineFeeds = (cells: string[]): number =>
  cells.reduce((sum, cell) => (cell.includes('\n') ? sum + cell.split('\n').length - 1 : sum), 0);

/** Parses CSV a block at a time, which costs far less than awaiting each record. */
export class CsvRows {
  nextLine = 1;
  private readonly parser;
  private readonly records: string[][] = [];

  constructor(
    private readonly file: string,
    options: Options,
  ) {
    this.parser = parse(options);
    this.parser.on('data', (cells: string[]) => this.records.push(cells)).on('error', () => undefined);
  }

  /** Hands over the rows that `block` completes. Without one, the file has ended. */
  async feed(block: Buffer | undefined, take: (row: CellRow) => void): Promise<void> {
    const { parser } = this;
    const error = await new Promise<Error | null | undefined>((done) =>
      block ? parser.write(block, done) : parser.once('close', () => done(parser.errored)).end(),
    );
    for (const cells of this.records.splice(0)) {
      const line = this.nextLine;
      this.nextLine += 1 + countLineFeeds(cells);
      take({ cells, line });
    }
    if (!error) return;
    // With quotes and widths relaxed, the parser fails only at the end of the file or of the longest record allowed.
    const { problem, remedy } = UNCLOSED_QUOTE;
    throw new InputError({ file: this.file, line: this.nextLine }, problem, remedy, { cause: error });
  }
}
