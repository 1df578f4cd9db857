/** A tensor in a file of any format, not yet read. */
export interface StoredWeight {
  file: string;
  /** As safetensors names it. */
  dtype: string;
  shape: number[];
  /** Fills `target`, whose elements are as wide as the tensor's, in row-major order. */
  readInto(target: Float32Array | Uint16Array): Promise<unknown>;
}

export type StoredWeights = Map<string, StoredWeight>;

export const RESTORE = 'Download or copy the file again';

export const FLOAT_TYPES = ['F32', 'F16', 'BF16'];

function float16(bits: number): number {
  const [exponent, fraction] = [(bits >> 10) & 31, (bits & 1023) / 1024];
  const size =
    exponent === 31 ? Infinity : exponent === 0 ? 2 ** -14 * fraction : 2 ** (exponent - 15) * (1 + fraction);
  return bits >> 15 ? -size : size;
}

/** The value of every 16-bit pattern, by type. */
const tables = new Map<string, Float32Array>();

function tableOf(dtype: string): Float32Array {
  const patterns = { length: 2 ** 16 };
  if (!tables.has(dtype))
    tables.set(
      dtype,
      dtype === 'F16'
        ? Float32Array.from(patterns, (_, bits) => float16(bits))
        : new Float32Array(Uint32Array.from(patterns, (_, bits) => bits << 16).buffer),
    );
  return tables.get(dtype)!;
}

/** Reads a tensor of one of `FLOAT_TYPES`. Widening a 16-bit number is exact. */
export async function readFloats(weight: StoredWeight, target: Float32Array): Promise<void> {
  if (weight.dtype === 'F32') return void (await weight.readInto(target));
  const [halves, table] = [new Uint16Array(target.length), tableOf(weight.dtype)];
  await weight.readInto(halves);
  for (let at = 0; at < halves.length; at++) target[at] = table[halves[at]];
}
