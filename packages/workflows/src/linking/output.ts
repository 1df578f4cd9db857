// Writing what a job makes of a corpus.
import { createWriteStream, existsSync, statSync } from 'node:fs';
import { sep } from 'node:path';
import type { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import { KgError } from 'keplm/core';
import { publish, realPath } from './publish';

type Values = AsyncIterable<unknown> | Iterable<unknown>;

const CHARACTERS_AT_ONCE = 1 << 16;

async function* jsonLines(values: Values): AsyncGenerator<string> {
  let text = '';
  for await (const value of values) {
    text += `${JSON.stringify(value)}\n`;
    if (text.length < CHARACTERS_AT_ONCE) continue;
    yield text;
    text = '';
  }
  yield text;
}

/** To a stream, which is left open, or to a file, which is gzipped if its name ends with `.gz` and named once whole. */
export async function writeJsonLines(values: Values, out: string | Writable): Promise<void> {
  const text = jsonLines(values);
  if (typeof out !== 'string') return pipeline(text, out, { end: false });
  const write = (path: string): Promise<void> =>
    out.endsWith('.gz')
      ? pipeline(text, createGzip(), createWriteStream(path))
      : pipeline(text, createWriteStream(path));
  // A device or a pipe must not be replaced by a file.
  return existsSync(out) && !statSync(out).isFile() ? write(out) : publish(out, write);
}

export function checkOutputPath(path: string, corpus: string): void {
  if (path === '') throw new KgError('KG_USAGE', 'The path of an output is empty', 'Name a file or a folder');
  if (`${realPath(path)}${sep}`.startsWith(`${realPath(corpus)}${sep}`))
    throw new KgError('KG_USAGE', `${path} is the corpus, or lies in it`, 'Write the output somewhere else');
}

export function checkOutputFile(path: string, corpus: string, flag: string): void {
  checkOutputPath(path, corpus);
  if (existsSync(path) && statSync(path).isDirectory())
    throw new KgError('KG_USAGE', `${path} is a folder`, `Give ${flag} a file`);
}
