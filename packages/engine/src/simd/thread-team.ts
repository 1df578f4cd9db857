import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { packagePath } from 'keplm/core';
import { kernelModule, PAGE_BYTES, withSlack } from './heap';
import {
  DISTANCE_KERNELS,
  FINISHED,
  JOB,
  runShare,
  type DistanceKernel,
  type KernelExports,
  type TeamData,
} from './team-protocol';

/**
 * Runs a distance kernel on several threads. They share a memory of their own, which operands are copied into:
 * ONNX Runtime refuses shared buffers, and a copy is linear where the kernels are quadratic.
 */
export class ThreadTeam {
  private readonly data: Omit<TeamData, 'part'>;
  readonly kernels: KernelExports;
  private readonly workers: Worker[];
  readonly ready: Promise<unknown>;

  constructor(threads: number) {
    this.data = {
      module: kernelModule('distance'),
      memory: new WebAssembly.Memory({ initial: 1, maximum: 65536, shared: true }),
      signals: new Int32Array(new SharedArrayBuffer(8)),
      job: new Float64Array(new SharedArrayBuffer(8 * 16)),
      parts: threads,
    };
    const { module, memory } = this.data;
    this.kernels = new WebAssembly.Instance(module, { env: { memory } }).exports as KernelExports;
    this.workers = Array.from({ length: threads - 1 }, (_, index) => {
      const workerData: TeamData = { ...this.data, part: index + 1 };
      return new Worker(packagePath('dist', 'distance.worker.js'), { workerData });
    });
    this.ready = Promise.all(this.workers.map((worker) => once(worker, 'message').then(() => worker.unref())));
  }

  /** Lays out arrays of these lengths, with arbitrary content, after each thread's scratch for vectors of `width`. */
  layOut(width: number, lengths: number[]): Float32Array[] {
    const { memory, parts } = this.data;
    let end = parts * this.kernels.scratchBytes(4 * width);
    const starts = lengths.map((length) => (end += withSlack(4 * length)) - withSlack(4 * length));
    if (end > memory.buffer.byteLength) memory.grow(Math.ceil((end - memory.buffer.byteLength) / PAGE_BYTES));
    return lengths.map((length, index) => new Float32Array(memory.buffer, starts[index], length));
  }

  run(kernel: DistanceKernel, rows: number, columns: number, width: number, operands: number[]): void {
    const { signals, job, parts } = this.data;
    job.set([DISTANCE_KERNELS.indexOf(kernel), rows, columns, 4 * width, ...operands]);
    Atomics.store(signals, FINISHED, 0);
    Atomics.add(signals, JOB, 1);
    Atomics.notify(signals, JOB);
    runShare(this.kernels, job, 0, parts);
    for (let finished; (finished = Atomics.load(signals, FINISHED)) < parts - 1;)
      Atomics.wait(signals, FINISHED, finished);
  }

  async dispose(): Promise<void> {
    await Promise.all(this.workers.map((worker) => worker.terminate()));
  }
}
