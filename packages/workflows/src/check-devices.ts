import { execFile } from 'node:child_process';
import { availableParallelism, cpus, totalmem } from 'node:os';
import { DEVICE_NAMES, packagePath, silentReporter, type DeviceName, type JobControl } from 'keplm/core';

export type DeviceFinding =
  | {
      works: true;
      description: string;
      /** Of a float32 matrix product. */
      gflops: number;
    }
  | { works: false; problem: string; remedy?: string };

export interface DeviceCheck {
  node: string;
  platform: string;
  processor: string;
  cores: number;
  memoryBytes: number;
  devices: ({ name: DeviceName } & DeviceFinding)[];
}

/** A first start on a CUDA card can take a minute to compile kernels. */
const TIMEOUT_SECONDS = 120;

/** In another process, since a faulty driver can end or hang the one that loads it. */
function probe(name: DeviceName, signal?: AbortSignal): Promise<DeviceFinding> {
  const args = [packagePath('dist', 'probe-device.worker.js'), name];
  const options = { timeout: 1000 * TIMEOUT_SECONDS, killSignal: 'SIGKILL' as const, signal };
  return new Promise((resolve, reject) => {
    execFile(process.execPath, args, options, (error, stdout) => {
      if (signal?.aborted) return reject(error);
      if (!error) return resolve(JSON.parse(stdout.slice(stdout.lastIndexOf('\n{'))));
      resolve({
        works: false,
        problem: error.killed
          ? `It gave no answer in ${TIMEOUT_SECONDS} s`
          : `It crashed (${error.signal ?? `exit code ${error.code}`})`,
        remedy: `Check its driver and libraries. To see what it prints, run: node ${args.join(' ')}`,
      });
    });
  });
}

/** Tries each device in turn: whether it works, how fast, and if it does not, how to get it. */
export async function checkDevices({ reporter = silentReporter, signal }: JobControl = {}): Promise<DeviceCheck> {
  const devices: DeviceCheck['devices'] = [];
  const progress = reporter.task('Trying devices', DEVICE_NAMES.length);
  try {
    for (const name of DEVICE_NAMES) {
      progress.update(devices.length, name);
      devices.push({ name, ...(await probe(name, signal)) });
    }
  } finally {
    progress.finish();
  }
  return {
    node: process.versions.node,
    platform: `${process.platform} ${process.arch}`,
    processor: cpus()[0]?.model.trim() ?? 'an unknown processor',
    cores: availableParallelism(),
    memoryBytes: totalmem(),
    devices,
  };
}
