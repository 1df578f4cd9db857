// Turns a file into rows of cells, whether it is tab-separated, CSV or JSON records.
import { parse, type CsvError } from 'csv-parse/sync';
import {
  isBlank,
  MAX_TITLE_ROWS,
  quotesEveryCell,
  SEPARATOR_LINE,
  SEPARATORS,
  swallowedRows,
  UNCLOSED_QUOTE,
  unquoted,
  type Line,
} from 'keplm/ingest';
import { badRecord, type Origin, type Source } from './source';

export interface Cells {
  at: Origin;
  cells: unknown[];
}

export interface Table {
  /** Absent where the file has no header. */
  names?: string[];
  rows: Cells[];
  /** Its name, for messages. Absent in JSON, where a record may leave a field out. */
  separator?: string;
}

interface TextCells extends Cells {
  cells: string[];
}

const SAMPLE_LINES = 200;

function parseCsv(lines: readonly Line[], delimiter: string, file: string): TextCells[] {
  const rows: TextCells[] = [];
  let line = lines[0].line;
  const unclosed = (): Error => badRecord({ file, line }, UNCLOSED_QUOTE.problem, UNCLOSED_QUOTE.remedy);
  const take = (cells: string[]): null => {
    if (cells.some(swallowedRows)) throw unclosed();
    rows.push({ at: { file, line }, cells });
    line += cells.join('').split('\n').length;
    return null;
  };
  const options = {
    delimiter,
    record_delimiter: '\n',
    relax_column_count: true,
    relax_quotes: true,
    ltrim: delimiter !== '\t',
  };
  try {
    parse(lines.map(({ text }) => text).join('\n'), { ...options, on_record: take });
  } catch (error) {
    throw (error as CsvError).code === 'CSV_QUOTE_NOT_CLOSED' ? unclosed() : error;
  }
  return rows;
}

/** Commas and semicolons are common in text, so they separate only under a known header or in a `.csv` file. */
function separatorOf(sample: string[], file: string, isHeader: (cells: string[]) => boolean): string | undefined {
  const separators = [...SEPARATORS.keys()];
  for (const line of sample.slice(0, MAX_TITLE_ROWS)) {
    // In running text, a word after a comma and a space could pass for a name.
    const isNames = (each: string): boolean =>
      line.split(each).filter((cell) => isHeader([cell])).length >=
      (each !== '\t' && line.includes(`${each} `) ? 2 : 1);
    const named = separators.find((each) => line.includes(each) && isNames(each));
    if (named && (named === '\t' || sample.filter((other) => other.includes(named)).length > sample.length / 2))
      return named;
  }
  const isCsv = /\.csv(\.\w+)?$/i.test(file);
  const bare = sample.map((line) => (isCsv ? line.replace(/"[^"]*"/g, '') : line));
  const counts = (isCsv ? separators : ['\t']).map((each) => bare.filter((line) => line.includes(each)).length);
  const most = Math.max(...counts);
  return most >= sample.length / 2 ? separators[counts.indexOf(most)] : isCsv ? ',' : undefined;
}

function textTable(
  { lines: all, file }: Source,
  header: boolean | undefined,
  isHeader: (cells: string[]) => boolean,
): Table {
  const lines = all.slice(
    SEPARATOR_LINE.test(all[0]?.text ?? '') ? 1 : 0,
    all.findLastIndex(({ text }) => /\S/.test(text)) + 1,
  );
  const sample = lines.slice(0, SAMPLE_LINES).flatMap(({ text }) => (/\S/.test(text) ? [text] : []));
  if (lines.length === 0) return { rows: [] };
  const delimiter = separatorOf(sample, file, isHeader);
  // Between tabs a quote is an ordinary character, unless every field has them.
  const quoting = delimiter === '\t' ? sample.filter(quotesEveryCell).length > sample.length / 2 : delimiter;
  const parsed = quoting
    ? parseCsv(lines, delimiter!, file)
    : lines.map(({ text, line }) => ({
        at: { file, line },
        cells: delimiter ? text.split(delimiter).map(unquoted) : [text],
      }));
  const rows = parsed.filter(({ cells }) => !isBlank(cells));
  const filled = ({ cells }: TextCells): number => cells.filter((cell) => /\S/.test(cell)).length;
  // Only a row of one cell can be a title.
  const firstFull = Math.max(
    0,
    rows.slice(0, MAX_TITLE_ROWS).findIndex((row) => filled(row) > 1),
  );
  const named = rows.slice(0, firstFull + 1).findLastIndex(({ cells }) => isHeader(cells));
  const headerRow = header === false ? -1 : named < 0 && header ? firstFull : named;
  const separator = SEPARATORS.get(delimiter ?? '\t');
  // In a plain list of texts an empty line is one too, so that the predictions line up with the input.
  if (headerRow < 0) return { rows: delimiter ? rows : parsed, separator };
  const names = rows[headerRow].cells;
  const repeatsHeader = ({ cells }: TextCells): boolean =>
    names.length > 1 && names.every((name, at) => name === cells[at]);
  return { names, rows: rows.slice(headerRow + 1).filter((row) => !repeatsHeader(row)), separator };
}

/** `isHeader` says whether cells name the columns, unless `header` settles that. */
export function tableOf(source: Source, header: boolean | undefined, isHeader: (cells: string[]) => boolean): Table {
  const { records } = source;
  if (!records) return textTable(source, header, isHeader);
  const names = [...new Set(records.slice(0, SAMPLE_LINES).flatMap(({ value }) => Object.keys(value)))];
  return { names, rows: records.map(({ at, value }) => ({ at, cells: names.map((name) => value[name]) })) };
}
