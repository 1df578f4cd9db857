// What tab-separated and comma-separated triples share: finding the columns, and turning cells into a triple.
import { InputError, KgError } from 'keplm/core';
import { BadRow, excerpt } from '../bad-row';
import type { Collector, ReadContext } from '../collector';
import { parseFlags, unescapeField } from '../flags';
import { MAX_TITLE_ROWS, isBlank } from './cells';

export const FIELDS = ['head', 'relation', 'tail'] as const;

/** What people call each of the three columns, in lower case. */
export const FIELD_NAMES = [
  /^((head|subject|source)([ _]?(id|entity))?|subj|src|from|实体|头实体|主语)$/,
  /^((relation(ship)?|predicate|property)([ _]?(id|type))?|rel|pred|属性|关系|谓语)$/,
  /^((tail|object|target)([ _]?(id|entity))?|obj|dst|to|value|值|属性值|尾实体|宾语)$/,
];
const RELATION_FAILING_OTHERS = /^(type|label|edge)$/;
const FLAG_NAMES = /^(flags|label|split)$/;

export interface Layout {
  /** The columns of the head, the relation and the tail. */
  fields: number[];
  /** The columns that hold flags. */
  flags: number[];
  /** How many columns a row has, not counting an unnamed last one for flags. */
  width: number;
  /** The index of the header among the rows, or -1. Rows up to it are no data. */
  headerRow: number;
}

const normalise = (cell: string): string => cell.trim().toLowerCase();

/** Where the head, the relation and the tail are, by their usual names; -1 for one that is not named. */
export function knownColumns(cells: string[]): number[] {
  const names = cells.map(normalise);
  const fields = FIELD_NAMES.map((pattern) => names.findIndex((name) => pattern.test(name)));
  if (fields[1] < 0 && !names.includes('')) fields[1] = names.findIndex((name) => RELATION_FAILING_OTHERS.test(name));
  return fields;
}

/** Whether the row has enough of the usual column names that it cannot pass for a triple. */
export const resemblesHeader = (cells: string[]): boolean => knownColumns(cells).filter((at) => at >= 0).length >= 2;

/** The names that `--columns` gives for head, relation and tail, unless it gives letters. */
export function columnNames(columns?: string): string[] | undefined {
  if (columns === undefined) return undefined;
  const names = columns.split(',').map(normalise);
  if (names.length === 3) return names;
  if (/^[hrtl_]+$/.test(columns) && [...columns.replace(/[l_]/g, '')].sort().join('') === 'hrt') return undefined;
  const remedy =
    'Give a letter for each column (h head, r relation, t tail, l label, _ ignore), as in htr, ' +
    'or the header names of the head, relation and tail, as in from,kind,to';
  throw new KgError('KG_USAGE', `--columns ${columns} is not understood`, remedy);
}

function headerLayout(rows: string[][], headerRow: number, fields: number[], context: ReadContext): Layout {
  const cells = rows[headerRow];
  const others = cells.map((_, at) => at).filter((at) => !fields.includes(at));
  // A column called "label" may as well hold a name, so its values decide.
  const holdsFlags = (at: number): boolean =>
    FLAG_NAMES.test(normalise(cells[at])) && parseFlags(rows[headerRow + 1]?.[at] ?? '', context) !== undefined;
  const flags = others.filter(holdsFlags);
  const ignored = others.filter((at) => !flags.includes(at) && cells[at] !== '').map((at) => excerpt(cells[at]));
  if (ignored.length > 0) context.note(`ignoring the column ${ignored.join(', ')}`);
  if (!rows.slice(0, headerRow).every(isBlank)) context.note('skipping the title above the header');
  return { fields, flags, width: cells.length, headerRow };
}

/** Works out the columns from a table's first rows. */
export function findLayout(rows: string[][], file: string, context: ReadContext): Layout {
  const names = columnNames(context.columns);
  const letters = [...((names ? undefined : context.columns) ?? 'hrt')];
  const columnsIn = (cells: string[]): number[] =>
    names ? names.map((name) => cells.map(normalise).indexOf(name)) : knownColumns(cells);
  // Only a row too empty to be a triple can be a title.
  const firstFull = rows.slice(0, MAX_TITLE_ROWS).findIndex((cells) => cells.filter(Boolean).length >= 3);
  const fields = firstFull >= 0 && context.header !== false ? columnsIn(rows[firstFull]) : [-1];
  const isNamed = !fields.includes(-1);
  if (isNamed && (names || !context.columns)) return headerLayout(rows, firstFull, fields, context);

  const at = { file, line: Math.max(firstFull, 0) + 1 };
  if (names) throw new InputError(at, `no header names the columns ${names.join(', ')}`, 'Check --columns');
  if (!isNamed && context.header === undefined && firstFull >= 0 && resemblesHeader(rows[firstFull])) {
    const remedy = 'Pass --header to skip it (with --columns if the order is not hrt), or --no-header to import it';
    throw new InputError(at, 'this row may be a header or a triple', remedy);
  }
  return {
    fields: [...'hrt'].map((letter) => letters.indexOf(letter)),
    flags: letters.flatMap((letter, column) => (letter === 'l' ? [column] : [])),
    width: letters.length,
    headerRow: isNamed || context.header ? firstFull : -1,
  };
}

export interface Cells {
  head: string;
  relation: string;
  tail: string;
  /** The words of the flag columns. */
  flags: string;
}

export function requireFields(fields: string[]): void {
  const empty = fields.indexOf('');
  if (empty >= 0) throw new BadRow(`the ${FIELDS[empty]} is empty`, 'Fill it in, or remove the row');
}

/** `separator` names it for messages, as in "tab". */
export function pickCells(cells: string[], layout: Layout, separator: string, context: ReadContext): Cells {
  const { fields, width } = layout;
  const isShort = cells.length <= Math.max(fields[0], fields[1], fields[2]);
  const extra = cells[width] ?? '';
  // Spreadsheets pad rows with empty cells.
  if (isShort || (cells.length > width && (!isBlank(cells.slice(width + 1)) || !parseFlags(extra, context)))) {
    throw new BadRow(
      `expected ${width} ${separator}-separated fields, found ${cells.length}`,
      isShort
        ? `Write head, relation and tail with a ${separator} between each, or pass --separator or --format`
        : 'Remove the extra fields, or say which to use with --columns, as in --columns hrt_',
    );
  }
  const flags = layout.flags.reduce((words, at) => `${words} ${cells[at] ?? ''}`, extra);
  return { head: cells[fields[0]], relation: cells[fields[1]], tail: cells[fields[2]], flags };
}

export function collectCells(cells: Cells, found: Collector, context: ReadContext): void {
  const flags = parseFlags(cells.flags, context);
  if (!flags) throw new BadRow(`${excerpt(cells.flags.trim())} is no label`, 'Write 1 for true or -1 for false');
  const written = [cells.head, cells.relation, cells.tail];
  const [head, relation, tail] = flags.escaped ? written.map(unescapeField) : written;
  requireFields(flags.role === 'literal' ? [head, relation] : [head, relation, tail]);
  found.add(head, relation, tail, flags);
}
