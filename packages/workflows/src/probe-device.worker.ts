// A process of its own that tries one device for `checkDevices`, and prints what it found as a last line of JSON.
import * as tf from '@tensorflow/tfjs';
import { KgError } from 'keplm/core';
import { Parameter, withDevice, type Device } from 'keplm/engine';
import type { DeviceFinding } from './check-devices';

const SIZES = [128, 256, 512, 1024, 2048, 4096];
/** A product that takes this long hides the cost of starting it. */
const ENOUGH_SECONDS = 0.03;
const TIMED_RUNS = 3;

/** The best time of a product of two square matrices that are already on the device. */
async function productSeconds(device: Device, size: number): Promise<number> {
  const matrix = new Parameter('matrix', [size, size]);
  matrix.data.fill(1 / size);
  const program = device.compile(() => ({ sums: tf.sum(tf.matMul(matrix.read(), matrix.read()), 1) }));
  const { sums } = await program.run({});
  if (!sums.every((sum) => Math.abs(sum - 1) < 1e-3)) throw new Error('Its matrix product is wrong');
  let best = Infinity;
  for (let run = 0; run < TIMED_RUNS; run++) {
    const started = performance.now();
    await program.run({});
    best = Math.min(best, (performance.now() - started) / 1000);
  }
  await program.dispose();
  return best;
}

async function measure(device: Device): Promise<DeviceFinding> {
  let gflops = 0;
  for (const size of SIZES) {
    const seconds = await productSeconds(device, size);
    gflops = Math.max(gflops, (2 * size ** 3) / seconds / 1e9);
    if (seconds > ENOUGH_SECONDS) break;
  }
  return { works: true, description: device.description, gflops };
}

withDevice({ device: process.argv[2] }, measure)
  .catch((error: Error): DeviceFinding => {
    const { problem, remedy } = error instanceof KgError ? error : { problem: error.message, remedy: undefined };
    return { works: false, problem, remedy };
  })
  .then((finding) => console.log(`\n${JSON.stringify(finding)}`));
