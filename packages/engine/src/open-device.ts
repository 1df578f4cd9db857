import { availableParallelism, cpus } from 'node:os';
import { DEVICE_NAMES, KgError, ranks, silentReporter, type DeviceName, type Reporter } from 'keplm/core';
import { CompiledDevice } from './compiled-device';
import type { Device } from './device';
import { loadRuntime } from './onnx/runtime';
import { ResidentDevice } from './resident/resident-device';
import { openTensorFlow } from './resident/tensorflow';
import { WebGpu } from './resident/webgpu';

export interface DeviceOptions {
  /** `cpu` (the default), `tensorflow`, `cuda` or `webgpu`. One that is missing is an error, never a slower stand-in. */
  device?: string;
  /** By default, every core, or this rank's share of them. */
  threads?: number;
  reporter?: Reporter;
}

const OPENERS: Record<DeviceName, (threads: number, reporter: Reporter) => Promise<Device>> = {
  cpu: async (threads, reporter) => new CompiledDevice(await loadRuntime(threads, reporter), threads),
  tensorflow: async (threads) => new ResidentDevice(openTensorFlow(threads, false)),
  cuda: async (threads) => new ResidentDevice(openTensorFlow(threads, true)),
  webgpu: async () => new ResidentDevice(await WebGpu.open()),
};

/** A launcher may or may not have bound each rank to cores of its own. */
function ownCores(): number {
  const { onMachine } = ranks();
  const share = onMachine > 1 ? Math.max(1, Math.floor(cpus().length / onMachine)) : Infinity;
  return Math.min(availableParallelism(), share);
}

export async function openDevice({
  device = 'cpu',
  threads = ownCores(),
  reporter = silentReporter,
}: DeviceOptions = {}): Promise<Device> {
  const name = DEVICE_NAMES.find((known) => known === device);
  if (!name) throw new KgError('KG_USAGE', `There is no device "${device}"`, `Use one of ${DEVICE_NAMES.join(', ')}`);
  const opened = await OPENERS[name](threads, reporter);
  if (name !== 'cpu') reporter.message(`Opened ${opened.description}.`);
  return opened;
}

export async function withDevice<Result>(
  options: DeviceOptions,
  work: (device: Device) => Promise<Result>,
): Promise<Result> {
  const device = await openDevice(options);
  try {
    return await work(device);
  } finally {
    await device.dispose();
  }
}
