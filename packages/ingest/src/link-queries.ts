import { parse } from 'csv-parse/sync';
import { InputError, type SourceLocation, type Triple } from 'keplm/core';
import { displayName, readLines } from './text-file';

/** A triple with exactly one part left out. */
export type LinkQuery = Partial<Omit<Triple, 'literal'>>;

export interface LocatedQuery extends LinkQuery {
  at: SourceLocation;
}

const HEADER = /^(head|h|subject)\t(relation|r|predicate)\t(tail|t|object)$/i;
const isGap = (field: string): boolean => /^\s*[?？]\s*$/.test(field);

/** Splits at tabs or, in a line that has none, as a spreadsheet's CSV. Empty cells at the end do not count. */
function fieldsOf(text: string): string[] {
  const readings = text.includes('\t')
    ? [text.split('\t')]
    : [',', ';'].map(
        (delimiter): string[] =>
          parse(text, { delimiter, relax_quotes: true, skip_records_with_error: true })[0] ?? [text],
      );
  const trimmed = readings.map((fields) => fields.slice(0, fields.findLastIndex((field) => field.trim() !== '') + 1));
  return trimmed.find(({ length }) => length === 3 || length === 0) ?? trimmed[0];
}

/** Reads lines of head, relation and tail, each with `?` for the part to predict. */
export async function readLinkQueries(path: string, options?: { encoding?: string }): Promise<LocatedQuery[]> {
  const file = displayName(path);
  const queries: LocatedQuery[] = [];
  for await (const { text, line } of readLines(path, options)) {
    const fields = fieldsOf(text);
    if (fields.length === 0 || (queries.length === 0 && HEADER.test(fields.join('\t')))) continue;
    const gaps = fields.filter(isGap).length;
    if (fields.length !== 3 || gaps !== 1) {
      const problem =
        fields.length === 3 ? `expected one "?", found ${gaps}` : `expected 3 fields, found ${fields.length}`;
      throw new InputError(
        { file, line },
        problem,
        'Write head, relation and tail with a tab between each, and ? for the one to predict',
      );
    }
    const [head, relation, tail] = fields.map((field) => (isGap(field) ? undefined : field));
    queries.push({ head, relation, tail, at: { file, line } });
  }
  return queries;
}
