import { open } from 'node:fs/promises';
import { PassThrough, Readable, pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { InputError, KgError } from 'keplm/core';
import { EXPANSION_CHECKED_FROM_BYTES, MAX_EXPANSION } from './limits';

export const STANDARD_INPUT = '-';
const CHUNK_BYTES = 1 << 20;
/** Enough of a file's start to recognise its format. */
const HEAD_BYTES = 1 << 16;

/** A stream whose start has been seen. `chunks` still begins at the first byte. */
export interface Bytes {
  head: Buffer;
  chunks: AsyncIterable<Buffer>;
  close(): Promise<void>;
}

export async function peek(source: AsyncIterable<Buffer>): Promise<Bytes> {
  const iterator = source[Symbol.asyncIterator]();
  const seen: Buffer[] = [];
  for (let size = 0; size < HEAD_BYTES;) {
    const next = await iterator.next();
    if (next.done) break;
    seen.push(next.value);
    size += next.value.length;
  }
  const start = Buffer.concat(seen);
  const close = async (): Promise<void> => void (await iterator.return?.());
  async function* chunks(): AsyncGenerator<Buffer> {
    try {
      yield start;
      for (let next = await iterator.next(); !next.done; next = await iterator.next()) yield next.value;
    } finally {
      await close();
    }
  }
  return { head: start.subarray(0, HEAD_BYTES), chunks: chunks(), close };
}

export function noSuchFile(path: string, cause?: unknown): KgError {
  return new KgError('KG_NOT_FOUND', `${path}: no such file`, 'Check the path', { cause });
}

/** The bytes of a file, or of standard input, as they are stored. */
export async function* storedBytes(path: string, onBytes?: (count: number) => void): AsyncGenerator<Buffer> {
  try {
    const stream =
      path === STANDARD_INPUT ? process.stdin : (await open(path)).createReadStream({ highWaterMark: CHUNK_BYTES });
    for await (const chunk of stream as AsyncIterable<Buffer>) {
      onBytes?.(chunk.length);
      yield chunk;
    }
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT' || code === 'ENOTDIR') throw noSuchFile(path, error);
    if (code === 'EISDIR') throw new InputError({ file: path }, 'this is a folder', 'Name a file in it');
    throw error;
  }
}

async function* inflate(packed: Bytes, name: string, kind: 'gzip' | 'bzip2'): AsyncGenerator<Buffer> {
  let bytesIn = 0;
  let bytesOut = 0;
  const input = Readable.from(packed.chunks, { highWaterMark: 1 });
  const decoder =
    kind === 'gzip' ? createGunzip({ chunkSize: CHUNK_BYTES }) : (await import('unbzip2-stream')).default();
  // A failure anywhere in the pipeline destroys its last stream, and so reaches the loop below.
  const output = pipeline(input, decoder, new PassThrough(), () => undefined);
  input.on('data', (chunk: Buffer) => (bytesIn += chunk.length));
  try {
    for await (const chunk of output as AsyncIterable<Buffer>) {
      bytesOut += chunk.length;
      if (bytesOut > EXPANSION_CHECKED_FROM_BYTES && bytesOut > MAX_EXPANSION * bytesIn) {
        const problem = `${name}: it expands to over ${MAX_EXPANSION} times its size`;
        throw new KgError('KG_LIMIT', problem, 'If that is right, decompress it first');
      }
      yield chunk;
    }
  } catch (error) {
    if (error instanceof KgError || 'syscall' in (error as Error)) throw error;
    const problem = `the ${kind} data is damaged or cut short (${(error as Error).message})`;
    throw new InputError({ file: name }, problem, 'Download or copy the file again', { cause: error });
  }
}

const UNREAD_CONTAINERS = [
  { magic: '504b0304', what: 'a zip archive or a spreadsheet', remedy: 'Unpack it, or save the sheet as CSV' },
  { magic: 'fd377a585a00', what: 'compressed with xz', remedy: 'Decompress it, or pipe it to standard input' },
  { magic: '28b52ffd', what: 'compressed with zstd', remedy: 'Decompress it, or pipe it to standard input' },
];

/** Undoes gzip or bzip2, going by the first bytes, so that it works on a pipe too. */
export async function decompress(stored: AsyncIterable<Buffer>, name: string): Promise<Bytes> {
  const bytes = await peek(stored);
  const magic = bytes.head.toString('hex', 0, 10);
  if (magic.startsWith('1f8b')) return peek(inflate(bytes, name, 'gzip'));
  if (/^425a683[1-9](314159265359|177245385090)/.test(magic)) return peek(inflate(bytes, name, 'bzip2'));
  const container = UNREAD_CONTAINERS.find((known) => magic.startsWith(known.magic));
  if (!container) return bytes;
  await bytes.close();
  throw new InputError({ file: name }, `this file is ${container.what}`, container.remedy);
}
