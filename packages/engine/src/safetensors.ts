import { createWriteStream, readSync } from 'node:fs';
import { open, rename, rm, type FileHandle } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { InputError, onLeader } from 'keplm/core';
import { hostTensor, sizeOf, type HostTensor } from './host-tensor';

const ARRAY_TYPES = { F32: Float32Array, I32: Int32Array, U32: Uint32Array, U8: Uint8Array };
type StoredArray = Float32Array | Int32Array | Uint32Array | Uint8Array;

export interface StoredTensor {
  data: StoredArray;
  shape: number[];
}

/** Float32 values that need never be in memory together. */
export interface StreamedTensor {
  pieces(): Iterable<Float32Array>;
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
const STREAMED_VALUES = 2 ** 20;

const dtypeOf = (data: StoredArray): string => Object.entries(ARRAY_TYPES).find(([, type]) => data instanceof type)![0];

function* chunksOf({ buffer, byteOffset, byteLength }: ArrayBufferView): Generator<Uint8Array> {
  for (let at = 0; at < byteLength; at += CHUNK_BYTES)
    yield new Uint8Array(buffer, byteOffset + at, Math.min(CHUNK_BYTES, byteLength - at));
}

/** A reader, or a crash at any moment, finds the earlier file or the whole new one. Of several ranks, one writes. */
export function writeAtomically(path: string, parts: Iterable<string | ArrayBufferView>): Promise<void> {
  function* pieces(): Generator<string | Uint8Array> {
    for (const part of parts) yield* typeof part === 'string' ? [part] : chunksOf(part);
  }
  const partial = `${path}.partial`;
  return onLeader(async () => {
    try {
      await pipeline(pieces(), createWriteStream(partial, { flush: true }));
      await rename(partial, path);
    } finally {
      await rm(partial, { force: true });
    }
  });
}

export async function writeSafetensors(
  path: string,
  tensors: Iterable<readonly [string, StoredTensor | StreamedTensor]>,
  metadata: Record<string, string> = {},
): Promise<void> {
  const all = [...tensors];
  let end = 0;
  const entries = all.map(([name, tensor]) => {
    const { shape } = tensor;
    const [dtype, bytes] =
      'data' in tensor ? [dtypeOf(tensor.data), tensor.data.byteLength] : ['F32', 4 * sizeOf(shape)];
    return [name, { dtype, shape, data_offsets: [end, (end += bytes)] }];
  });
  const json = JSON.stringify({ __metadata__: metadata, ...Object.fromEntries(entries) });
  const header = Buffer.from(json + ' '.repeat(-Buffer.byteLength(json) & 7));
  function* parts(): Generator<ArrayBufferView> {
    yield* [BigUint64Array.of(BigInt(header.length)), header];
    for (const [, tensor] of all) yield* 'data' in tensor ? [tensor.data] : tensor.pieces();
  }
  await writeAtomically(path, parts());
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

  /** Fills `target`, which is under 2 GB, from a float32 tensor's value number `first` on. */
  readPart(name: string, first: number, target: Float32Array): Float32Array {
    const [start, end] = this.entry(name).data_offsets;
    const wanted = Math.min(target.byteLength, end - start - 4 * first);
    if (readSync(this.handle.fd, target, 0, wanted, this.dataStart + start + 4 * first) === target.byteLength)
      return target;
    const problem = `the tensor "${name}" is smaller than expected`;
    throw new InputError({ file: this.path }, problem, 'Check that the file belongs to this model');
  }

  /** [ids, width], of a float32 matrix. There is one read for each stretch of consecutive ids. */
  readRows(name: string, ids: Int32Array): HostTensor<Float32Array> {
    const [, width] = this.entry(name).shape;
    const rows = new Float32Array(ids.length * width);
    for (let first = 0, end = 1; first < ids.length; first = end++) {
      while (ids[end] === ids[end - 1] + 1) end++;
      this.readPart(name, ids[first] * width, rows.subarray(first * width, end * width));
    }
    return hostTensor(rows, [ids.length, width]);
  }

  /** A float32 matrix, in pieces of whole rows, for as long as the file is open. */
  stream(name: string): StreamedTensor {
    const { shape } = this.entry(name);
    const [size, step] = [sizeOf(shape), shape[1] * Math.ceil(STREAMED_VALUES / shape[1])];
    const partAt = (first: number): Float32Array =>
      this.readPart(name, first, new Float32Array(Math.min(step, size - first)));
    return {
      shape,
      *pieces() {
        for (let first = 0; first < size; first += step) yield partAt(first);
      },
    };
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
