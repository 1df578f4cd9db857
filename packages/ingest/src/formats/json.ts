import {
  type EntityText,
  type GraphBatch,
  InputError,
  MAX_JSON_BYTES,
  TOO_DEEP,
  isObject,
  jsonTooLarge,
  nestsTooDeep,
} from 'keplm/core';
import { BadRow, excerpt } from '../bad-row';
import { Collector, type ReadContext, type Reader, readRows } from '../collector';
import type { TextFile } from '../text-file';
import { FIELDS, FIELD_NAMES, collectCells, columnNames } from './table';

type JsonObject = Record<string, unknown>;
const SHORT_KEYS = [/^[hs]$/, /^[rp]$/, /^[to]$/];
const RECORDS_PER_BATCH = 20_000;

export function parseJsonRow(row: string): unknown {
  if (nestsTooDeep(row)) throw new BadRow(...TOO_DEEP);
  try {
    return JSON.parse(row);
  } catch (error) {
    throw new BadRow(`this is not JSON (${(error as Error).message})`, 'Write one whole JSON value on each line');
  }
}

function asText(value: unknown, what: string): string {
  if (Number.isSafeInteger(value)) return String(value);
  if (typeof value !== 'string') {
    throw new BadRow(`the ${what} is ${value === undefined ? 'missing' : 'not a string'}`, 'Write it as a JSON string');
  }
  // Half of a surrogate pair has no UTF-8 form, so two different names would become one.
  if (/\p{Surrogate}/u.test(value)) throw new BadRow(`the ${what} holds half a character`, 'Mend its \\u escape');
  return value;
}

const optionalText = (value: unknown, what: string): string | undefined => asText(value ?? '', what) || undefined;
const textList = (value: unknown, what: string): string[] => [value ?? []].flat().map((item) => asText(item, what));

function entityText(id: string, record: JsonObject): EntityText {
  if (id === '') throw new BadRow('the id is empty', 'Fill it in, or remove the record');
  return {
    id,
    name: optionalText(record.name ?? record.label, 'name'),
    description: optionalText(record.description ?? record.text, 'description'),
    aliases: textList(record.aliases ?? record.alternatives, 'alias'),
    types: textList(record.types, 'type'),
  };
}

/** A triple as an object or an array, or an entity's text as an object with an `id`. */
function recordParser(context: ReadContext): (record: unknown, found: Collector) => void {
  const names = columnNames(context.columns);
  const letters = (names ? undefined : context.columns) ?? 'hrt';
  const keyOf = (record: JsonObject, field: number): string | undefined => {
    if (!names && FIELDS[field] in record) return FIELDS[field];
    return Object.keys(record).find((key) => {
      const name = key.toLowerCase();
      return names ? name === names[field] : FIELD_NAMES[field].test(name) || SHORT_KEYS[field].test(name);
    });
  };
  return (record, found) => {
    let values: unknown[];
    let flags = '';
    if (Array.isArray(record) && record.length === letters.length) {
      values = [...'hrt'].map((letter) => record[letters.indexOf(letter)] as unknown);
      flags = String(record[letters.indexOf('l')] ?? '');
    } else if (isObject(record)) {
      const keys = FIELDS.map((_, field) => keyOf(record, field));
      const isText = 'id' in record && keys[0] === undefined && keys[2] === undefined;
      if (isText) return found.text(entityText(asText(record.id, 'id'), record));
      values = keys.map((key) => (key === undefined ? undefined : record[key]));
      const isFalse = record.negative === true || [false, 0, -1].includes(record.label as number);
      const role = record.literal === true ? 'literal' : isFalse ? 'negative' : '';
      flags = record.split === undefined ? role : `${optionalText(record.split, 'split') ?? ''} ${role}`;
    } else {
      throw new BadRow('this is no triple', 'Write {"head": …, "relation": …, "tail": …}, or pass --columns');
    }
    const [head, relation, tail] = values.map((value, field) => asText(value, FIELDS[field]));
    collectCells({ head, relation, tail, flags }, found, context);
  };
}

export const readJsonLines: Reader = (file, context) => {
  const parseRecord = recordParser(context);
  return readRows(file, context, (row, found) => parseRecord(parseJsonRow(row), found));
};

async function parseDocument(file: TextFile): Promise<unknown> {
  const blocks: Buffer[] = [];
  let size = 0;
  for await (const block of file.checkedBlocks(MAX_JSON_BYTES)) {
    blocks.push(block);
    if ((size += block.length) > MAX_JSON_BYTES)
      throw jsonTooLarge(file.name, 'Write it as JSON Lines, which has no limit');
  }
  const text = Buffer.concat(blocks).toString();
  if (nestsTooDeep(text)) throw new InputError({ file: file.name }, ...TOO_DEEP);
  try {
    return JSON.parse(text);
  } catch (cause) {
    const { message } = cause as Error;
    const position = /position (\d+)/.exec(message)?.[1];
    const line = position === undefined ? undefined : text.slice(0, Number(position)).split('\n').length;
    throw new InputError({ file: file.name, line }, `this is not JSON (${message})`, 'Mend the syntax', { cause });
  }
}

/**
 * One JSON document: an array of records as in JSON Lines, or a map from each id to its name, to its list of types,
 * or to a record of its texts.
 */
export const readJson = (of: 'entity' | 'relation'): Reader =>
  async function* (file, context): AsyncGenerator<GraphBatch> {
    const document = await parseDocument(file);
    if (typeof document !== 'object' || document === null) {
      throw new InputError({ file: file.name }, 'this holds one plain value', 'Write an array of triples');
    }
    const found = new Collector(context);
    const parseRecord = recordParser(context);
    const parseEntry = (key: string, value: unknown): void => {
      if (Array.isArray(document)) return parseRecord(value, found);
      const record = isObject(value) ? value : Array.isArray(value) ? { types: value } : { name: value };
      found.text(entityText(key, record), of);
    };
    // A parsed document has no lines, so a bad record is named by its key or its place.
    file.line = 0;
    let count = 0;
    for (const [key, value] of Object.entries(document)) {
      try {
        parseEntry(key, value);
      } catch (error) {
        if (!(error instanceof BadRow)) throw error;
        const where = Array.isArray(document) ? `record ${count + 1}` : excerpt(key);
        file.reject(new BadRow(`in ${where}, ${error.problem}`, error.remedy), JSON.stringify(value));
      }
      if (++count % RECORDS_PER_BATCH === 0) yield* found.flush();
    }
    yield* found.flush();
  };
