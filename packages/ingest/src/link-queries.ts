import { parse } from 'csv-parse/sync';
import { InputError, type SourceLocation, type Triple } from 'keplm/core';
import { quotesEveryCell, unquoted } from './formats/cells';
import { knownColumns } from './formats/table';
import { displayName, readLines } from './text-file';

/** A triple with exactly one part left out. */
export type LinkQuery = Partial<Omit<Triple, 'literal'>>;

export interface LocatedQuery extends LinkQuery {
  at: SourceLocation;
}

const REMEDY = 'Write head, relation and tail with a tab between each, and ? for the one to predict';

const isGap = (field: string): boolean => /^\s*[?？]\s*$/.test(field);
const asCsv = (text: string, delimiter: string): string[] =>
  parse(text, { delimiter, relax_quotes: true, skip_records_with_error: true })[0] ?? [text];

/** Quotes are ordinary characters in a tab-separated line, unless every field has them. Empty last cells do not count. */
function fieldsOf(text: string): string[] {
  const tabbed = text.split('\t');
  const readings =
    tabbed.length === 1
      ? [asCsv(text, ','), asCsv(text, ';')]
      : [quotesEveryCell(text) ? asCsv(text, '\t') : tabbed.map(unquoted)];
  const trimmed = readings.map((fields) => fields.slice(0, fields.findLastIndex((field) => field.trim() !== '') + 1));
  return (
    trimmed.find(({ length }) => length === 0) ??
    trimmed.find((fields) => fields.some(isGap)) ??
    trimmed.find(({ length }) => length >= 3) ??
    trimmed[0]
  );
}

/** Reads lines of head, relation and tail, each with `?` for the part to predict. A header may name the columns. */
export async function readLinkQueries(path: string, options?: { encoding?: string }): Promise<LocatedQuery[]> {
  const file = displayName(path);
  const rows: { fields: string[]; line: number }[] = [];
  for await (const { text, line } of readLines(path, options)) {
    const fields = fieldsOf(text);
    if (fields.length > 0) rows.push({ fields, line });
  }
  // Whatever stands above a header is a title, so long as it holds no query.
  const header = rows.findIndex(({ fields }) => fields.some(isGap) || !knownColumns(fields).includes(-1));
  const columns = header >= 0 && !rows[header].fields.some(isGap) ? knownColumns(rows[header].fields) : undefined;

  const queries = rows.slice(columns ? header + 1 : 0).map(({ fields, line }) => {
    const parts = columns?.flatMap((column) => fields[column] ?? []) ?? fields;
    const gaps = parts.filter(isGap).length;
    if (parts.length !== 3) throw new InputError({ file, line }, `expected 3 fields, found ${parts.length}`, REMEDY);
    if (gaps !== 1) throw new InputError({ file, line }, `expected one "?", found ${gaps}`, REMEDY);
    const [head, relation, tail] = parts.map((field) => (isGap(field) ? undefined : field));
    return { head, relation, tail, at: { file, line } };
  });
  if (queries.length === 0) throw new InputError({ file }, 'it holds no query', REMEDY);
  return queries;
}
