// Each writer's output imports back as the same triples, in the same splits and roles.
import { stringify } from 'csv-stringify/sync';
import { KgError, type StoredTriple } from 'keplm/core';
import type { Place } from './collector';
import { escapeField, formatFlags } from './flags';
import { FORMAT_SYNONYMS } from './formats';
import { FORMULA_START, swallowedRows, unquoted } from './formats/cells';
import { FLAGS_COMMENT, idToIri, splitAnnotation } from './formats/rdf-terms';
import { resemblesHeader } from './formats/table';
import { CN_DBPEDIA_ROW, recognise } from './recognise';

export interface WriteOptions {
  /** Says in each held-out row which split it is in. Default true. */
  markSplits?: boolean;
  /** Leaves a CSV or TSV field that begins like a spreadsheet formula as it is. */
  raw?: boolean;
}

type Row = StoredTriple & Place;
/** `written`: how many rows came before these. */
type Writer = (rows: Row[], written: number, options: WriteOptions) => string;

/** More than recognition ever looks at. */
const ROWS_SAMPLED = 200;
const BREAKS_A_TSV_ROW = /[\t\n\r\0\ufeff]/;

const fieldsOf = ({ head, relation, tail }: Row): string[] => [head, relation, tail];

const startsFormula = (field: string): boolean => field.search(FORMULA_START) >= 0 || /^[\t\r]/.test(field);
/** An opening quote is escaped too, so that it cannot be taken for a spreadsheet's. */
const escapeCell = (field: string): string => escapeField(field).replace(FORMULA_START, '$1\\$2').replace(/^"/, '\\"');

function tsvLine(row: Row, index: number, { raw }: WriteOptions): string {
  const fields = fieldsOf(row);
  const line = fields.join('\t');
  // A fourth field keeps a row from being taken for a header, a blank or another format.
  const isMisleading =
    index < ROWS_SAMPLED && (CN_DBPEDIA_ROW.test(line) || resemblesHeader(fields) || recognise('', [line]) !== 'tsv');
  const needsEscapes = (field: string): boolean =>
    BREAKS_A_TSV_ROW.test(field) || unquoted(field) !== field || (!raw && startsFormula(field));
  if (isMisleading || !/\S/.test(line) || fields.some(needsEscapes)) {
    const escaped = fields.map((field) => escapeCell(field).replace(/^(?=[^\\])/, isMisleading ? '\\e' : ''));
    return `${escaped.join('\t')}\t${formatFlags(row, true)}\n`;
  }
  const flags = formatFlags(row);
  return flags ? `${line}\t${flags}\n` : `${line}\n`;
}

function csvRecord(row: Row, { raw }: WriteOptions): string[] {
  const fields = fieldsOf(row);
  if (fields.some((field) => /\S/.test(field)) && !fields.some(swallowedRows) && (raw || !fields.some(startsFormula))) {
    return [...fields, formatFlags(row)];
  }
  return [...fields.map(escapeCell), formatFlags(row, true)];
}

function nTriple(row: Row): string {
  let object = `<${idToIri(row.literal ? '' : row.tail)}>`;
  if (row.literal) {
    const [value, suffix] = splitAnnotation(row.tail);
    // JSON's string escapes are all valid in N-Triples.
    object = JSON.stringify(value) + suffix;
  }
  const flags = formatFlags({ split: row.split, role: row.literal ? 'fact' : row.role });
  return `<${idToIri(row.head)}> <${idToIri(row.relation)}> ${object} .${flags && FLAGS_COMMENT + flags}\n`;
}

function jsonLine({ head, relation, tail, literal, negative, split }: Row): string {
  return `${JSON.stringify({ head, relation, tail, literal, negative, split: split === 'train' ? undefined : split })}\n`;
}

const WRITERS = {
  jsonl: (rows) => rows.map(jsonLine).join(''),
  tsv: (rows, written, options) => rows.map((row, at) => tsvLine(row, written + at, options)).join(''),
  csv: (rows, _, options) =>
    stringify(
      rows.map((row) => csvRecord(row, options)),
      { quoted_match: /[\r\n;\t|]/ },
    ),
  ntriples: (rows) => rows.map(nTriple).join(''),
} satisfies Record<string, Writer>;

export type ExportFormat = keyof typeof WRITERS;

/** The export format that a name or a file ending stands for. */
export function exportFormatOf(word: string): ExportFormat | undefined {
  const name = FORMAT_SYNONYMS.get(word.toLowerCase()) ?? word.toLowerCase();
  return Object.hasOwn(WRITERS, name) ? (name as ExportFormat) : undefined;
}

export function parseExportFormat(word: string): ExportFormat {
  const format = exportFormatOf(word);
  if (format) return format;
  const remedy = `Use one of ${Object.keys(WRITERS).join(', ')}`;
  throw new KgError('KG_USAGE', `Triples cannot be exported as "${word}"`, remedy);
}

/** The text of an export, a page at a time. */
export async function* writeTriples(
  pages: AsyncIterable<StoredTriple[]> | Iterable<StoredTriple[]>,
  format: ExportFormat,
  options: WriteOptions = {},
): AsyncGenerator<string> {
  if (format === 'csv') yield 'head,relation,tail,flags\n';
  const toRow = ({ head, relation, tail, literal, negative, split }: StoredTriple): Row => ({
    head,
    relation,
    tail,
    literal,
    negative,
    split: options.markSplits === false ? 'train' : split,
    role: literal ? 'literal' : negative ? 'negative' : 'fact',
  });
  let written = 0;
  for await (const page of pages) {
    yield WRITERS[format](page.map(toRow), written, options);
    written += page.length;
  }
}
