// The two forms of torch.save: a zip archive since PyTorch 1.6, and before that a run of pickles followed by the data.
import { open, type FileHandle } from 'node:fs/promises';
import StreamZip from 'node-stream-zip';
import { InputError, KgError } from 'keplm/core';
import { readPickle, type PickleRules } from './pickle';
import { RESTORE, type StoredWeights } from './stored-weight';

/** The pickles list the tensors without their data: about 50 kB for BERT. */
const MAX_PICKLE_BYTES = 2 ** 24;

const STORAGE_TYPES: Record<string, [dtype: string, width: number]> = {
  Float: ['F32', 4],
  Half: ['F16', 2],
  BFloat16: ['BF16', 2],
  Double: ['F64', 8],
  Long: ['I64', 8],
  Int: ['I32', 4],
  Short: ['I16', 2],
  Char: ['I8', 1],
  Byte: ['U8', 1],
  Bool: ['BOOL', 1],
};

interface Storage {
  key: string;
  dtype: string;
  bytes: number;
}

/** Several tensors may share a storage, and one that was transposed keeps its strides. */
class TensorView {
  constructor(
    readonly storage: Storage,
    readonly offset: number,
    readonly shape: number[],
    readonly strides: number[],
  ) {}

  copy(stored: Buffer, target: Float32Array | Uint16Array): void {
    const { shape, strides } = this;
    const aligned = stored.byteOffset % 4 === 0 ? stored : new Uint8Array(stored);
    const type = target.BYTES_PER_ELEMENT === 4 ? Float32Array : Uint16Array;
    const source = new type(aligned.buffer as ArrayBuffer, aligned.byteOffset, aligned.length / type.BYTES_PER_ELEMENT);
    const end = shape.reduce((sum, length, axis) => sum + (length - 1) * strides[axis], this.offset);
    if (!(end < source.length)) throw new RangeError('A tensor reaches past its storage');
    let written = 0;
    const walk = (axis: number, from: number): void => {
      const [length, stride] = [shape[axis], strides[axis]];
      if (axis < shape.length - 1) for (let at = 0; at < length; at++) walk(axis + 1, from + at * stride);
      else for (let at = 0; at < length; at++) target[written++] = source[from + at * stride];
    };
    walk(0, this.offset);
  }
}

const rebuildTensor = (storage: Storage, offset: number, shape: number[], strides: number[]): TensorView =>
  new TensorView(storage, offset, [...shape], [...strides]);

const KNOWN_NAMES = new Map<string, unknown>([
  ['collections.OrderedDict', (entries?: [unknown, unknown][]) => new Map(entries)],
  ['torch._utils._rebuild_tensor', rebuildTensor],
  ['torch._utils._rebuild_tensor_v2', rebuildTensor],
  ['torch._utils._rebuild_parameter', (tensor: TensorView) => tensor],
  ...Object.entries(STORAGE_TYPES).map(([name, type]) => [`torch.${name}Storage`, type] as const),
]);

/** Notes each storage that it meets in `storages`. */
function rulesFor(file: string, storages = new Map<string, Storage>()): PickleRules {
  return {
    resolve(name) {
      if (KNOWN_NAMES.has(name)) return KNOWN_NAMES.get(name);
      throw new InputError(
        { file },
        `it asks for the Python object ${name.slice(0, 80)}, and only plain tensors are read`,
        'Save the model with save_pretrained, or as torch.save(model.state_dict(), ...)',
      );
    },
    persistent(id) {
      const [, [dtype, width], key, , length] = id as [string, [string, number], string, string, number];
      return storages.set(key, { key, dtype, bytes: width * length }).get(key);
    },
  };
}

interface Contents {
  state: unknown;
  read(storage: Storage): Promise<Buffer>;
}

async function zipContents(file: string, { fd }: FileHandle): Promise<Contents> {
  // It borrows the handle, since the library never closes its own for a damaged archive.
  const zip = new StreamZip.async({ fd });
  const pickle = Object.keys(await zip.entries()).find((name) => name.endsWith('/data.pkl'))!;
  return {
    state: readPickle(await zip.entryData(pickle), 0, rulesFor(file)).value,
    read: ({ key }) => zip.entryData(`${pickle.slice(0, -'.pkl'.length)}/${key}`),
  };
}

async function legacyContents(file: string, handle: FileHandle): Promise<Contents> {
  const readAt = async (position: number, length: number): Promise<Buffer> =>
    (await handle.read(Buffer.alloc(length), 0, length, position)).buffer;
  const { size } = await handle.stat();
  const head = await readAt(0, Math.min(size, MAX_PICKLE_BYTES));
  const storages = new Map<string, Storage>();
  let position = 0;
  // A magic number, a version and a description of the machine come first.
  const [, , , state, keys] = Array.from({ length: 5 }, () => {
    const { value, end } = readPickle(head, position, rulesFor(file, storages));
    position = end;
    return value;
  });
  const starts = new Map<string, number>();
  for (const key of keys as string[]) {
    // Each storage opens with its length.
    starts.set(key, position + 8);
    position += 8 + storages.get(key)!.bytes;
  }
  if (!(position <= size)) throw new RangeError('The data ends early');
  return { state, read: ({ key, bytes }) => readAt(starts.get(key)!, bytes) };
}

/** Opens a `pytorch_model.bin` for the length of `work`. */
export async function withTorchFile<Result>(
  file: string,
  work: (weights: StoredWeights) => Promise<Result>,
): Promise<Result> {
  const damaged = (cause: unknown): never => {
    if (cause instanceof KgError) throw cause;
    throw new InputError({ file }, 'this is not a PyTorch file of weights, or it is cut off', RESTORE, { cause });
  };
  const handle = await open(file);
  try {
    const isZip = (await handle.read(Buffer.alloc(2), 0, 2, 0)).buffer.toString() === 'PK';
    const { state, read } = await (isZip ? zipContents : legacyContents)(file, handle).catch(damaged);
    const weights: StoredWeights = new Map();
    for (const [name, view] of state instanceof Map ? state : []) {
      if (!(view instanceof TensorView)) continue;
      weights.set(String(name), {
        file,
        dtype: view.storage?.dtype,
        shape: view.shape,
        readInto: (target) =>
          read(view.storage)
            .then((stored) => view.copy(stored, target))
            .catch(damaged),
      });
    }
    return await work(weights);
  } finally {
    await handle.close();
  }
}
