import { parentPort, workerData } from 'node:worker_threads';
import { FINISHED, JOB, runShare, type KernelExports, type TeamData } from './team-protocol';

const { module, memory, signals, job, part, parts } = workerData as TeamData;
const kernels = new WebAssembly.Instance(module, { env: { memory } }).exports as KernelExports;
parentPort?.postMessage('ready');

for (let done = 0; ; done++) {
  while (Atomics.load(signals, JOB) === done) Atomics.wait(signals, JOB, done);
  runShare(kernels, job, part, parts);
  Atomics.add(signals, FINISHED, 1);
  Atomics.notify(signals, FINISHED);
}
