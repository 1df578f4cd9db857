import type * as tf from '@tensorflow/tfjs';

export type HostData = Float32Array | Int32Array;

/** Values in ordinary memory, row-major. */
export interface HostTensor<Data extends HostData = HostData> {
  data: Data;
  shape: number[];
}

export function hostTensor<Data extends HostData>(data: Data, shape: number[] = [data.length]): HostTensor<Data> {
  return { data, shape };
}

/** The inputs of a program: an object whose fields are host tensors, further such objects, or undefined. */
export type Feeds = object;

/** Feeds as the program sees them, with a TF.js tensor for each host tensor. */
export type Tensors<Of> = Of extends HostTensor
  ? tf.Tensor
  : Of extends object
    ? { [Key in keyof Of]: Tensors<Of[Key]> }
    : Of;

export const sizeOf = (shape: readonly number[]): number => shape.reduce((size, length) => size * length, 1);

/** Rebuilds `feeds` with each host tensor replaced, visiting them in a fixed order. */
export function mapFeeds(feeds: Feeds, replace: (tensor: HostTensor, path: string) => unknown, path = ''): unknown {
  if ('data' in feeds && ArrayBuffer.isView(feeds.data)) return replace(feeds as HostTensor, path);
  const entries = Object.entries(feeds).map(([key, field]: [string, unknown]) => {
    if (field === undefined) return [key, field];
    // A plain value would be frozen into the compiled graph without anyone noticing.
    if (typeof field !== 'object' || field === null)
      throw new TypeError(`The feed ${path}.${key} is not a host tensor`);
    return [key, mapFeeds(field, replace, `${path}.${key}`)];
  });
  return Array.isArray(feeds) ? entries.map(([, field]) => field) : Object.fromEntries(entries);
}

/** How many values the feeds hold. */
export function feedSize(feeds: Feeds): number {
  let size = 0;
  mapFeeds(feeds, ({ data }) => (size += data.length));
  return size;
}
