// Tables that say something about an id in words.
import type { EntityText } from 'keplm/core';
import { BadRow, excerpt } from '../bad-row';
import { Collector, type ReadContext, type Reader, readRows } from '../collector';
import { type Sheet, findSheet, readSheet } from '../sheet';
import { isBlank, unquoted } from './cells';

type Subject = 'entity' | 'relation';
/** What people call the columns, as `columnKey` spells them. */
const COLUMNS = {
  id: /^(q?id|(entity|relation)(id)?)$/,
  name: /^(name|label)$/,
  description: /^(text|description|definition)$/,
  aliases: /^alias(es|\d*)$/,
  types: /^type(s|\d*)$/,
};
const TEXT_FIELDS = ['name', 'description', 'aliases', 'types'] as const;

/** `rest` is all that follows the id, which may be empty or hold more tabs. */
type Describe = (id: string, rest: string) => EntityText;

const fieldOf = (key: string): (typeof TEXT_FIELDS)[number] | undefined =>
  TEXT_FIELDS.find((field) => COLUMNS[field].test(key));
const isHeader = (keys: string[]): boolean => keys.some((key) => COLUMNS.id.test(key)) && keys.some(fieldOf);

/** A header says what each column holds, unless it names just one beside the id. That holds what the file is given as. */
function cellReader({ keys }: Sheet, describe: Describe, context: ReadContext): (cells: string[]) => EntityText {
  const idAt = Math.max(
    0,
    keys.findIndex((key) => COLUMNS.id.test(key)),
  );
  const ignored = keys.filter((key, at) => key !== '' && at !== idAt && !fieldOf(key));
  if (ignored.length > 0) context.note(`ignoring the column ${ignored.map(excerpt).join(', ')}`);
  const fields = keys.map(fieldOf);
  // A list may run on past the header's last name.
  const last = keys.findLastIndex(Boolean);
  const fieldAt = (column: number): string | undefined => fields[Math.min(column, last)];
  const isNamed = fields.filter(Boolean).length > 1;
  return (cells) => {
    const id = cells[idAt] ?? '';
    const filled = (field?: string): string[] =>
      cells.filter(
        (cell, at) => cell !== '' && at !== idAt && (field ? fieldAt(at) === field : last < 0 || fieldAt(at)),
      );
    if (!isNamed) return describe(id, filled().join('\t'));
    const [[name], [description], aliases, types] = TEXT_FIELDS.map(filled);
    return { id, name, description, aliases, types };
  };
}

/** `isList`: a row may have any number of fields. */
function textReader(what: string, of: Subject, describe: Describe, isList = false): Reader {
  const remedy = `Write an id, a tab and ${what}`;
  const parseLine = (row: string, found: Collector): void => {
    const tab = row.indexOf('\t');
    if (tab <= 0) throw new BadRow(tab < 0 ? 'this line has no tab' : 'the id is empty', remedy);
    if (!row.includes('""') && !row.endsWith('\t'))
      return found.text(describe(row.slice(0, tab), row.slice(tab + 1)), of);
    const [id, ...rest] = row.split('\t').map(unquoted);
    found.text(describe(id, rest.slice(0, rest.findLastIndex(Boolean) + 1).join('\t')), of);
  };
  return async function* (file, context) {
    const sheet = findSheet(file, (keys) => context.header !== false && isHeader(keys));
    if (!sheet) return yield* readRows(file, context, parseLine);
    const [found, textOf] = [new Collector(context), cellReader(sheet, describe, context)];
    const parseCells = (cells: string[]): void => {
      const text = textOf(cells);
      if (cells.length < 2) throw new BadRow('this row has one field', remedy);
      if (sheet.separator !== '\t' && !isList && !isBlank(cells.slice(sheet.keys.length || 2)))
        throw new BadRow(`this row has ${cells.length} fields`, 'Put quotes around a text that holds the separator');
      if (text.id === '') throw new BadRow('the id is empty', remedy);
      found.text(text, of);
    };
    for await (const rows of readSheet(file, sheet)) {
      const reached = file.line;
      for (const { cells, line } of rows) {
        file.line = line;
        if (!isBlank(cells)) file.attempt(cells, parseCells, (row) => row.join(sheet.separator));
      }
      file.line = reached;
      yield* found.flush();
    }
  };
}

function splitOnce(text: string, separator: string): (string | undefined)[] {
  const at = text.indexOf(separator);
  const parts = at < 0 ? [text] : [text.slice(0, at), text.slice(at + separator.length)];
  return parts.map((part) => part || undefined);
}

const listIn = (text: string): string[] => text.split('\t').filter(Boolean);

export const readDescriptions = textReader('its description', 'entity', (id, rest) => ({
  id,
  description: rest || undefined,
}));

/** `id⇥name`, or `id⇥name⇥description`. */
export const readNames = (of: Subject): Reader =>
  textReader('its name', of, (id, rest) => {
    const [name, description] = splitOnce(rest, '\t');
    return { id, name, description };
  });

/** `id⇥word, gloss`, as KG-BERT describes WordNet's synsets. */
export const readGlosses = textReader('"word, gloss"', 'entity', (id, rest) => {
  const [name, description] = splitOnce(rest, ', ');
  return { id, name, description };
});

/** `id⇥name⇥alias⇥alias…`, as in Wikidata5M. */
export const readAliases = (of: Subject): Reader =>
  textReader(
    'its aliases',
    of,
    (id, rest) => {
      const [name, ...aliases] = listIn(rest);
      return { id, name, aliases };
    },
    true,
  );

export const readTypes = textReader('its types', 'entity', (id, rest) => ({ id, types: listIn(rest) }), true);

/** `mention⇥entity`, as in CN-DBpedia's m2e.txt. */
export const readMentions: Reader = (file, context) =>
  readRows(file, context, (row, found) => {
    const fields = row.split('\t');
    const [mention, id] = fields;
    if (fields.length !== 2 || !mention || !id) {
      throw new BadRow('expected 2 tab-separated fields, neither empty', 'Write a mention, a tab and an entity');
    }
    found.text({ id, aliases: mention === id ? [] : [mention] });
  });
