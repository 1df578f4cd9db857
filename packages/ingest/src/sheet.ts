// Streams a file that is usually a plain list or two bare columns, and that a spreadsheet may have saved as a table.
import { InputError } from 'keplm/core';
import { nameHints } from './file-names';
import {
  CSV_OPTIONS,
  type CellRow,
  CsvRows,
  MAX_TITLE_ROWS,
  SEPARATOR_LINE,
  UNCLOSED_QUOTE,
  columnKey,
  isBlank,
  quotesEveryCell,
  swallowedRows,
  unquoted,
} from './formats/cells';
import { SEPARATORS } from './formats/separator';
import type { TextFile } from './text-file';

export interface Sheet {
  separator: string;
  /** Whether it has CSV's quoting. */
  isQuoted: boolean;
  /** The header's cells, as `columnKey` spells them. Empty where there is no header. */
  keys: string[];
  /** Rows up to this one are no data. */
  headerLine: number;
}

/**
 * How a file is laid out, if it has a header, a name in `.csv` or quotes around every cell. Only `separators` are
 * tried in a file whose name is not a table's.
 */
export function findSheet(
  { name, sample }: TextFile,
  isHeader: (keys: string[]) => boolean,
  separators = [...SEPARATORS.keys()],
): Sheet | undefined {
  const { extension } = nameHints(name);
  const isCsv = extension === 'csv';
  const tried = isCsv || extension === 'tsv' ? [...SEPARATORS.keys()] : separators;
  const lines = sample.filter((line) => /\S/.test(line) && !SEPARATOR_LINE.test(line));
  const sheetOf = (separator: string, header?: string): Sheet => ({
    separator,
    isQuoted: separator !== '\t' || (lines.length > 0 && lines.filter(quotesEveryCell).length > lines.length / 2),
    keys: header?.split(separator).map(columnKey) ?? [],
    headerLine: header === undefined ? Number(SEPARATOR_LINE.test(sample[0])) : sample.indexOf(header) + 1,
  });
  const top = lines.slice(0, MAX_TITLE_ROWS);
  for (const separator of tried) {
    const rows = top.map((line) => line.split(separator).map(columnKey));
    // Only a row of one cell can be a title, and a number names no column.
    const first = rows.findIndex((keys) => keys.filter(Boolean).length > 1);
    if (first >= 0 && isHeader(rows[first]) && !rows[first].some((key) => /^[\d.]+$/.test(key)))
      return sheetOf(separator, top[first]);
  }
  if (!isCsv) return sheetOf('\t').isQuoted ? sheetOf('\t') : undefined;
  const bare = lines.map((line) => line.replace(/"[^"]*"/g, ''));
  const separator = tried.find((each) => bare.length > 0 && bare.every((line) => line.includes(each))) ?? ',';
  return sheetOf(
    separator,
    lines.length > 0 && !lines[0].includes(separator) && isHeader([columnKey(lines[0])]) ? lines[0] : undefined,
  );
}

/** The rows under the header, a block's at a time, less any repeat of the header. */
export async function* readSheet(file: TextFile, sheet: Sheet): AsyncGenerator<CellRow[]> {
  const { separator, keys, headerLine } = sheet;
  const rows: CellRow[] = [];
  const take = (row: CellRow): void => {
    const { cells, line } = row;
    if (cells.some(swallowedRows))
      throw new InputError({ file: file.name, line }, UNCLOSED_QUOTE.problem, UNCLOSED_QUOTE.remedy);
    const isSpare = keys.length > 1 && (isBlank(cells) || keys.every((key, at) => key === columnKey(cells[at] ?? '')));
    if (line > headerLine && !isSpare) rows.push(row);
  };
  if (sheet.isQuoted) {
    const csv = new CsvRows(file.name, { ...CSV_OPTIONS, delimiter: separator, ltrim: separator !== '\t' });
    for await (const block of file.checkedBlocks()) {
      await csv.feed(block, take);
      yield rows.splice(0);
    }
    await csv.feed(undefined, take);
    return yield rows;
  }
  for await (const block of file.blocks()) {
    for (const text of file.linesOf(block)) take({ cells: text.split(separator).map(unquoted), line: file.line });
    yield rows.splice(0);
  }
}
