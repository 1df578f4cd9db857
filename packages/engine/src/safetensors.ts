import { createWriteStream } from 'node:fs';
import { open, rename, rm, type FileHandle } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { InputError } from 'keplm/core';
import { sizeOf } from './host-tensor';

const ARRAY_TYPES = { F32: Float32Array, I32: Int32Array, U32: Uint32Array, U8: Uint8Array };
type StoredArray = Float32Array | Int32Array | Uint32Array | Uint8Array;

export interface StoredTensor {
  data: StoredArray;
  shape: number[];
}

export interface TensorEntry {
  dtype: string;
  shape: number[];
  data_offsets: [number, number];
}

/** The format's own limit. */
const MAX_HEADER_BYTES = 100_000_000;
/** One read or write call moves at most 2 GB. */
const CHUNK_BYTES = 2 ** 26;

const dtypeOf = (data: StoredArray): string => Object.entries(ARRAY_TYPES).find(([, type]) => data instanceof type)![0];

function* chunksOf({ buffer, byteOffset, byteLength }: ArrayBufferView): Generator<Uint8Array> {
  for (let at = 0; at < byteLength; at += CHUNK_BYTES)
    yield new Uint8Array(buffer, byteOffset + at, Math.min(CHUNK_BYTES, byteLength - at));
}

/** A reader, or a crash at any moment, finds the earlier file or the whole new one. */
export async function writeAtomically(path: string, parts: Iterable<string | ArrayBufferView>): Promise<void> {
  function* pieces(): Generator<string | Uint8Array> {
    for (const part of parts) yield* typeof part === 'string' ? [part] : chunksOf(part);
  }
  const partial = `${path}.partial`;
  try {
    await pipeline(pieces(), createWriteStream(partial, { flush: true }));
    await rename(partial, path);
  } finally {
    await rm(partial, { force: true });
  }
}

export async function writeSafetensors(
  path: string,
  tensors: Iterable<readonly [string, StoredTensor]>,
  metadata: Record<string, string> = {},
): Promise<void> {
  const all = [...tensors];
  let end = 0;
  const entries = all.map(([name, { data, shape }]) => [
    name,
    { dtype: dtypeOf(data), shape, data_offsets: [end, (end += data.byteLength)] },
  ]);
  const json = JSON.stringify({ __metadata__: metadata, ...Object.fromEntries(entries) });
  const header = Buffer.from(json + ' '.repeat(-Buffer.byteLength(json) & 7));
  await writeAtomically(path, [BigUint64Array.of(BigInt(header.length)), header, ...all.map(([, { data }]) => data)]);
}

/** An open safetensors file. Tensors are read straight into their final place. */
export class SafetensorsFile {
  private constructor(
    readonly path: string,
    private readonly handle: FileHandle,
    private readonly dataStart: number,
    readonly entries: Map<string, TensorEntry>,
    readonly metadata: Record<string, string>,
  ) {}

  static async use<Result>(path: string, work: (file: SafetensorsFile) => Promise<Result>): Promise<Result> {
    const handle = await open(path);
    try {
      return await work(await SafetensorsFile.readHeader(path, handle));
    } finally {
      await handle.close();
    }
  }

  private static async readHeader(path: string, handle: FileHandle): Promise<SafetensorsFile> {
    const damaged = (problem: string): InputError =>
      new InputError({ file: path }, problem, 'Download or copy the file again');
    const { size } = await handle.stat();
    const length = Number((await handle.read(Buffer.alloc(8), 0, 8, 0)).buffer.readBigUInt64LE());
    if (length > MAX_HEADER_BYTES || 8 + length > size)
      throw damaged('this is not a safetensors file, or its start is cut off');
    const { buffer } = await handle.read(Buffer.alloc(length), 0, length, 8);
    let file: SafetensorsFile;
    let needed = 8 + length;
    try {
      const { __metadata__ = {}, ...entries } = JSON.parse(buffer.toString());
      file = new SafetensorsFile(path, handle, 8 + length, new Map(Object.entries(entries)), __metadata__);
      for (const entry of file.entries.values()) needed = Math.max(needed, 8 + length + entry.data_offsets[1]);
    } catch {
      throw damaged('its safetensors header cannot be read');
    }
    if (needed > size) throw damaged(`the file is cut off: it has ${size} of ${needed} bytes`);
    return file;
  }

  entry(name: string): TensorEntry {
    const entry = this.entries.get(name);
    if (!entry)
      throw new InputError(
        { file: this.path },
        `the tensor "${name}" is missing`,
        'Check that the file belongs to this model',
      );
    return entry;
  }

  /** Fills `target` with the tensor's bytes, which must be as many. */
  async readInto<Target extends ArrayBufferView>(name: string, target: Target): Promise<Target> {
    const { data_offsets: offsets, dtype, shape } = this.entry(name);
    if (offsets[1] - offsets[0] !== target.byteLength) {
      throw new InputError(
        { file: this.path },
        `the tensor "${name}" (${dtype} [${shape.join(', ')}]) has another size than expected`,
        'Check that the file belongs to this model',
      );
    }
    let position = this.dataStart + offsets[0];
    for (const chunk of chunksOf(target)) {
      for (let done = 0; done < chunk.length;) {
        const { bytesRead } = await this.handle.read(chunk, done, chunk.length - done, position);
        if (bytesRead === 0)
          throw new InputError({ file: this.path }, 'the file shrank while it was being read', 'Try again');
        done += bytesRead;
        position += bytesRead;
      }
    }
    return target;
  }

  async read<Data extends StoredArray>(name: string, type: new (length: number) => Data): Promise<Data> {
    return this.readInto(name, new type(sizeOf(this.entry(name).shape)));
  }
}
