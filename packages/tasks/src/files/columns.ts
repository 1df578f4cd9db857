// Finds the columns that a task reads, and gives each row's fields by their roles.
import { InputError } from 'keplm/core';
import { columnKey, excerpt } from 'keplm/ingest';
import { flagOf } from 'keplm/trainer';
import type { FileLayout } from '../settings';
import { badRecord, type Origin, type Source } from './source';
import { tableOf, type Cells, type Table } from './table';

export interface Role {
  /** The setting that names its column. */
  setting?: keyof FileLayout & `${string}Column${string}`;
  /** What people call it, the likeliest first. */
  usual: string[];
  /** Its columns where it has several, such as `answer0` to `answer3`. Its field is then the list of their cells. */
  numbered?: RegExp;
  optional?: boolean;
}

export const TEXT: Role = {
  setting: 'textColumn',
  usual: [
    'text_a',
    'text',
    'sentence1',
    'sentence',
    'sent1',
    'sent',
    'text1',
    '#1 String',
    'premise',
    'question1',
    'review',
    'content',
    'question',
    'query',
    '文本',
  ],
};
export const LABEL: Role = {
  setting: 'labelColumn',
  usual: [
    'label',
    'labels',
    'gold_label',
    'quality',
    'is_duplicate',
    'class',
    'category',
    'sentiment',
    'target',
    'score',
    '标签',
  ],
};
export const PASSAGE: Role = {
  setting: 'textColumn',
  usual: ['context', 'passage', 'passages', 'contexts', 'article', 'premise', 'text'],
};
export const QUESTION: Role = { setting: 'questionColumn', usual: ['question', 'query'] };
export const GROUP: Role = { setting: 'groupColumn', usual: ['doc_id', 'document_id', 'article_id'], optional: true };
export const ID: Role = { usual: ['id', 'idx'], optional: true };

export class Row<Name extends string> {
  constructor(
    readonly at: Origin,
    readonly fields: Partial<Record<Name, unknown>>,
  ) {}

  /** Absent where the file has no such column. */
  optional(name: Name): string | undefined {
    const value = this.fields[name];
    if (typeof value === 'object' && value !== null)
      throw badRecord(this.at, `the ${name} is a list or an object`, 'Write one value, or name another column');
    return value === undefined || value === null ? undefined : String(value);
  }

  text(name: Name): string {
    return this.optional(name) ?? '';
  }

  /** Trimmed, and never empty. */
  value(name: Name): string {
    const value = this.text(name).trim();
    if (value === '') throw badRecord(this.at, `the ${name} is empty`, 'Fill it in, or remove the row');
    return value;
  }

  /** A JSON list, or a cell's parts between separators. */
  list(name: Name, separator: RegExp): string[] {
    const value = this.fields[name];
    return Array.isArray(value) ? value.map(String) : this.text(name).trim().split(separator).filter(Boolean);
  }
}

/** For a file that names no columns: their indexes by role, if its cells leave no doubt. */
export type Guess<Name extends string> = (
  rows: readonly Cells[],
  width: number,
) => Partial<Record<Name, number>> | undefined;

const isPosition = (column: string): boolean => /^[1-9]\d*$/.test(column);
const partsOf = (role: Role, column: string): string[] => (role.numbered ? column.split(',') : [column]);
const filledWidth = ({ cells }: Cells): number => cells.findLastIndex((cell) => cell !== '') + 1;

/** Each role's columns, which are none for an absent one. */
function findColumns<Name extends string>(
  source: Source,
  { names, rows }: Table,
  roles: [Name, Role][],
  guess?: Guess<Name>,
): number[][] {
  const keys = names?.map(columnKey) ?? [];
  const widths = rows
    .slice(0, 200)
    .map(filledWidth)
    .sort((a, b) => a - b);
  const width = names?.length ?? Math.max(1, widths[widths.length >> 1]);
  const locate = (role: Role, asked: string): number[] | undefined => {
    const found = partsOf(role, asked).map((column) => {
      const named = keys.indexOf(columnKey(column));
      return named < 0 && isPosition(column) && +column <= Math.max(width, widths.at(-1)!) ? +column - 1 : named;
    });
    return found.includes(-1) ? undefined : found;
  };
  const complain = (problem: string, role: Role): InputError => {
    const has = names ? `its columns are ${names.map(excerpt).join(', ')}` : 'it has no header that is known';
    const remedy = role.setting
      ? `Give ${flagOf(role.setting)} a name or a position from 1${names ? '' : ', with --header if the first row names the columns'}`
      : `Add a column called ${role.usual[0]}`;
    return new InputError({ file: source.file }, `${problem}; ${has}`, remedy);
  };

  const columns = roles.map(([, role]) => {
    const asked = role.setting && source.layout[role.setting];
    const found = asked === undefined ? undefined : locate(role, asked);
    if (asked !== undefined && !found) throw complain(`there is no column ${excerpt(asked)}`, role);
    return found;
  });
  const isFree = (at: number): boolean => at >= 0 && !columns.some((taken) => taken?.includes(at));
  const fill = (find: (role: Role, name: Name) => number[] | undefined): void =>
    roles.forEach(([name, role], at) => {
      const found = columns[at] ? undefined : find(role, name);
      if (found?.length && found.every(isFree)) columns[at] = found;
    });
  const inRun = (role: Role): string | undefined => role.setting && source.settings[role.setting];
  // The run's positions say nothing of a file that is narrower, or that has a header where the run's had none.
  const fitsRun =
    (!names || source.settings.header) && roles.every(([, role]) => !inRun(role) || locate(role, inRun(role)!));
  fill((role) => {
    const asked = inRun(role);
    return asked && (fitsRun || !/^[\d,]+$/.test(asked)) ? locate(role, asked) : undefined;
  });
  fill(({ usual, numbered }) => {
    const named = usual.map((name) => keys.indexOf(columnKey(name))).find(isFree);
    if (named !== undefined) return [named];
    // A label counts the choices by their names, wherever their columns stand.
    const found = keys.flatMap((key, at) => (numbered?.test(key) ? [at] : []));
    return found.sort((a, b) => keys[a].localeCompare(keys[b], 'en', { numeric: true }));
  });
  if (!names && columns.every((found) => !found)) {
    const guessed = guess?.(rows, width);
    fill((_, name) => (guessed?.[name] === undefined ? undefined : [guessed[name]]));
  }
  return roles.map(([name, role], at) => {
    if (!columns[at] && !role.optional) throw complain(`no column was found for the ${name}`, role);
    return columns[at] ?? [];
  });
}

/** A role that is `false` is not looked for. */
export function readRows<Name extends string>(
  source: Source,
  wanted: Record<Name, Role | false>,
  guess?: Guess<NoInfer<Name>>,
): Row<Name>[] {
  const { layout, settings } = source;
  const roles = Object.entries(wanted).filter(([, role]) => role) as [Name, Role][];
  const known = new Set(
    [...roles.map(([, role]) => role), LABEL].flatMap(({ usual, setting }) => {
      const asked = setting ? [layout[setting], settings[setting]].flatMap((each) => each?.split(',') ?? []) : [];
      return [...usual, ...asked.filter((column) => !isPosition(column))].map(columnKey);
    }),
  );
  const table = tableOf(source, layout.header, (cells) => cells.some((cell) => known.has(columnKey(cell))));
  // A header that only `--header` revealed in training cannot be told from data here either. A plain list has none.
  const retry = !table.names && layout.header === undefined && settings.header && table.rows[0]?.cells.length > 1;
  const { names, rows, separator } = retry ? tableOf(source, true, () => false) : table;
  if (rows.length === 0) return [];
  const columns = findColumns(source, { names, rows }, roles, guess);
  const needed = Math.max(...roles.flatMap(([, role], at) => (role.optional && !role.setting ? [] : columns[at]))) + 1;
  const width = names?.length ?? rows.map(({ cells }) => cells.length).sort((a, b) => a - b)[rows.length >> 1];

  return rows.map((row) => {
    const { at, cells } = row;
    if (separator && (cells.length < needed || filledWidth(row) > width)) {
      const remedy =
        cells.length < needed
          ? 'Complete the row, or remove it'
          : `Remove the extra ${separator}, or quote the field in CSV`;
      throw badRecord(
        at,
        `expected ${Math.max(width, needed)} ${separator}-separated fields, found ${cells.length}`,
        remedy,
      );
    }
    const fields = roles.map(([name, role], index) => {
      const values = columns[index].map((column) => cells[column]);
      if (!role.optional && (values[0] === undefined || values[0] === null))
        throw badRecord(at, `the ${name} is missing`, `Add "${names?.[columns[index][0]]}", or remove the record`);
      return [name, values.length > 1 ? values : values[0]];
    });
    return new Row<Name>(at, Object.fromEntries(fields));
  });
}
