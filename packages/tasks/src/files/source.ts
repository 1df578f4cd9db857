import { InputError, KgError, type SourceLocation, isObject } from 'keplm/core';
import { holdsJson, openTextFile, readJsonRecords, type Line } from 'keplm/ingest';
import type { FileLayout, TaskSettings } from '../settings';

export interface Origin extends SourceLocation {
  /** In JSON that has several records on a line: which of the file's it is, counted from 1. */
  record?: number;
}

export interface JsonRow {
  at: Origin;
  value: Record<string, unknown>;
}

export interface ReadRequest {
  /** What was asked for this file. */
  layout: FileLayout;
  /** The run's. Its columns are tried where `layout` names none, and the file has them. */
  settings: Partial<TaskSettings>;
  /** Whether every example must have its label. If not, labels are not read. */
  labelled: boolean;
}

/** A task file in memory: JSON `records`, or else `lines`. */
export interface Source extends ReadRequest {
  path: string;
  /** For messages. */
  file: string;
  records?: JsonRow[];
  lines: Line[];
}

/** Examples and their tokens are held in memory. */
const MAX_RECORDS = 5e6;
const MAX_CHARACTERS = 250e6;
const JSON_START = /^(\[\s*\]\s*$|(\[\s*)?\{\s*")/;

export function badRecord({ file, line, record }: Origin, problem: string, remedy: string): InputError {
  return new InputError({ file, line }, record === undefined ? problem : `in record ${record}, ${problem}`, remedy);
}

/** Reads a file, or standard input for `-`. JSON may be an array of objects, or objects one after another. */
export async function openSource(path: string, request: ReadRequest): Promise<Source> {
  let characters = 0;
  const text = await openTextFile(path, { encoding: request.layout.encoding });
  const { name: file } = text;
  const source: Source = { ...request, path, file, lines: [] };
  const checkSize = (count: number): void => {
    if (count <= MAX_RECORDS && characters <= MAX_CHARACTERS) return;
    const limits = `${MAX_RECORDS / 1e6} million records or ${MAX_CHARACTERS / 1e6} million characters`;
    throw new KgError('KG_LIMIT', `${file} has over ${limits}`, 'Divide it');
  };
  try {
    const start = text.sample.join('\n').trimStart();
    if (JSON_START.test(start) || holdsJson(path)) {
      const records: JsonRow[] = (source.records = []);
      for await (const { value, line, bytes } of readJsonRecords(text)) {
        characters += bytes;
        const at = { file, line, record: records.length + 1 };
        if (!isObject(value)) throw badRecord(at, 'this is not a JSON object', 'Write each example as one');
        checkSize(records.push({ at, value }));
      }
      if (new Set(records.map(({ at }) => at.line)).size === records.length)
        for (const { at } of records) at.record = undefined;
    } else {
      for await (const block of text.blocks()) {
        for (const line of text.linesOf(block)) {
          characters += line.length;
          checkSize(source.lines.push({ text: line, line: text.line }));
        }
      }
    }
  } finally {
    await text.close();
  }
  return source;
}

/** The string index of a character that is counted in code points, as data made in Python counts them. */
export function stringIndex(text: string, codePoints: number): number {
  let index = 0;
  for (let seen = 0; seen < codePoints && index <= text.length; seen++)
    index += text.codePointAt(index)! > 0xffff ? 2 : 1;
  return index;
}
