import { isUtf8 } from 'node:buffer';
import { InputError, MAX_NESTING, TOO_DEEP } from 'keplm/core';
import { MAX_LINE_BYTES, tooLong } from './limits';
import { LF, NOT_UTF8, type TextFile } from './text-file';

const [QUOTE, BACKSLASH, COMMA, SPACE] = Buffer.from('"\\, ');
const [OPEN_OBJECT, CLOSE_OBJECT, OPEN_ARRAY, CLOSE_ARRAY] = Buffer.from('{}[]');

export interface JsonRecord {
  value: unknown;
  /** Where it starts, counted from 1. */
  line: number;
  /** Its size in the file. */
  bytes: number;
  /** The key of the list that holds it, in a map of lists. */
  key?: string;
}

/**
 * The objects or arrays that lie `depth` brackets deep: 1 in an array, 2 in a map of lists, 0 where they just follow
 * each other. Only their ends are found here. `JSON.parse` reads each, several times faster than a streaming parser,
 * so a file may have any size, on one line or many. By default a file that starts as an array is read as one.
 */
export async function* readJsonRecords(
  file: TextFile,
  depth = file.sample.join('').trimStart().startsWith('[') ? 1 : 0,
): AsyncGenerator<JsonRecord> {
  let [level, line, firstLine, inString, escaped] = [0, 1, 1, false, false];
  let key: string | undefined;
  /** The earlier parts of the record or key being read. */
  let parts: Buffer[] | undefined;
  const heldBytes = (): number => parts?.reduce((sum, part) => sum + part.length, 0) ?? 0;
  const fail = (problem: string, remedy: string, cause?: unknown): never => {
    throw new InputError({ file: file.name, line: parts ? firstLine : line }, problem, remedy, { cause });
  };
  const parse = (last: Buffer): unknown => {
    const bytes = parts?.length ? Buffer.concat([...parts, last]) : last;
    if (!isUtf8(bytes)) fail(NOT_UTF8.problem, NOT_UTF8.remedy);
    try {
      const value: unknown = JSON.parse(bytes.toString());
      parts = undefined;
      return value;
    } catch (cause) {
      return fail(`this record is not JSON (${(cause as Error).message})`, 'Mend the syntax', cause);
    }
  };
  function scan(chunk: Buffer, records: JsonRecord[]): void {
    let start = 0;
    for (let at = 0; at < chunk.length; at++) {
      const byte = chunk[at];
      if (inString) {
        if (escaped) escaped = false;
        else if (byte === BACKSLASH) escaped = true;
        else if (byte === LF) fail('a string is never closed', 'Close it, and write a line break in it as \\n');
        else if (byte === QUOTE) {
          inString = false;
          if (level < depth) key = parse(chunk.subarray(start, at + 1)) as string;
        }
      } else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
        if (level++ === depth) [parts, start, firstLine] = [[], at, line];
        if (level > MAX_NESTING) fail(...TOO_DEEP);
      } else if (level > 0 && (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY)) {
        if (--level !== depth) continue;
        const bytes = heldBytes() + at + 1 - start;
        records.push({ value: parse(chunk.subarray(start, at + 1)), line: firstLine, bytes, key });
      } else if (byte === QUOTE && level !== depth) {
        inString = true;
        if (level < depth) [parts, start, firstLine] = [[], at, line];
      } else if (byte === LF) line++;
      else if (level === depth && byte > SPACE && byte !== COMMA) {
        fail('this is not JSON, or a plain value stands among the records', 'Write each record as a JSON object');
      }
    }
    parts?.push(chunk.subarray(start));
    if (heldBytes() > MAX_LINE_BYTES) {
      throw tooLong({ file: file.name, line: firstLine }, 'record', 'Check that its brackets are closed, or divide it');
    }
  }
  for await (const chunk of file.chunks()) {
    const records: JsonRecord[] = [];
    scan(chunk, records);
    yield* records;
  }
  if (level > 0) fail('the JSON is cut short', 'Close its brackets, or copy the file again');
}
