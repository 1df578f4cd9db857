import { readFileSync } from 'node:fs';
import { packagePath } from 'keplm/core';

/** The exports of `assembly/optimizer.kernel.ts`. Arrays are byte addresses in the heap. */
export interface UpdateKernels {
  addInto(target: number, source: number, bytes: number): void;
  sumSquares(values: number, bytes: number): number;
  adagrad(values: number, gradient: number, squares: number, bytes: number, ...settings: number[]): void;
  rowAdagrad(values: number, gradient: number, square: number, bytes: number, ...settings: number[]): void;
  adam(values: number, gradient: number, first: number, second: number, bytes: number, ...settings: number[]): void;
}

export const PAGE_BYTES = 2 ** 16;
/** One 32-bit WebAssembly memory ends at 4 GiB. */
export const MAX_HEAP_BYTES = 2 ** 32 - PAGE_BYTES;
const SHARED_HEAP_BYTES = 2 ** 28;

const modules = new Map<string, WebAssembly.Module>();

export function kernelModule(name: 'optimizer' | 'distance'): WebAssembly.Module {
  if (!modules.has(name)) modules.set(name, new WebAssembly.Module(readFileSync(packagePath('dist', `${name}.wasm`))));
  return modules.get(name)!;
}

/** Rounds up to a cache line, leaving room for a kernel's last vector to reach past the end. */
export const withSlack = (bytes: number): number => Math.ceil((bytes + 16) / 64) * 64;

/** A span of WebAssembly memory, which both the SIMD kernels and ONNX Runtime use in place. */
export interface Region {
  buffer: ArrayBuffer;
  kernels: UpdateKernels;
  start: number;
  end: number;
}

/** It never grows, since growing would detach every view. Pages cost nothing until they are written. */
function createHeap(bytes: number): Region {
  const memory = new WebAssembly.Memory({ initial: Math.ceil(bytes / PAGE_BYTES) });
  const { exports } = new WebAssembly.Instance(kernelModule('optimizer'), { env: { memory } });
  return { buffer: memory.buffer, kernels: exports as unknown as UpdateKernels, start: 0, end: bytes };
}

let free: Region | undefined;

/** Small regions share a heap, and the garbage collector frees it once they have all gone. */
export function reserve(bytes: number): Region {
  if (bytes > SHARED_HEAP_BYTES / 4) return createHeap(bytes);
  if (!free || free.end - free.start < bytes) free = createHeap(SHARED_HEAP_BYTES);
  const region = { ...free, end: free.start + bytes };
  free.start += bytes;
  return region;
}
