export const DISTANCE_KERNELS = ['l1', 'modulus', 'l1Gradient', 'modulusGradient'] as const;
export type DistanceKernel = (typeof DISTANCE_KERNELS)[number];

/** The exports of `assembly/distance.kernel.ts`. */
export type KernelExports = Record<DistanceKernel | 'scratchBytes' | 'addInto', (...args: number[]) => number>;

/** Places in `signals`: the number of jobs posted, and how many workers have finished the latest. */
export const JOB = 0;
export const FINISHED = 1;

export interface TeamData {
  module: WebAssembly.Module;
  memory: WebAssembly.Memory;
  signals: Int32Array;
  /** The kernel's index, then its arguments from `rows` on. */
  job: Float64Array;
  part: number;
  parts: number;
}

export function runShare(kernels: KernelExports, job: Float64Array, part: number, parts: number): void {
  const [kernel, rows, columns, width, ...operands] = job;
  kernels[DISTANCE_KERNELS[kernel]](part, parts, part * kernels.scratchBytes(width), rows, columns, width, ...operands);
}
