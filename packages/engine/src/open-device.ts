import { availableParallelism } from 'node:os';
import { DEVICE_NAMES, KgError, silentReporter, type DeviceName, type Reporter } from 'keplm/core';
import { CompiledDevice } from './compiled-device';
import type { Device } from './device';
import { loadRuntime } from './onnx/runtime';
import { ResidentDevice } from './resident/resident-device';
import { openTensorFlow } from './resident/tensorflow';
import { WebGpu } from './resident/webgpu';

export interface DeviceOptions {
  /** `cpu` (the default), `tensorflow`, `cuda` or `webgpu`. One that is missing is an error, never a slower stand-in. */
  device?: string;
  /** By default, every core. */
  threads?: number;
  reporter?: Reporter;
}

const OPENERS: Record<DeviceName, (threads: number, reporter: Reporter) => Promise<Device>> = {
  cpu: async (threads, reporter) => new CompiledDevice(await loadRuntime(threads, reporter), threads),
  tensorflow: async (threads) => new ResidentDevice(openTensorFlow(threads, false)),
  cuda: async (threads) => new ResidentDevice(openTensorFlow(threads, true)),
  webgpu: async () => new ResidentDevice(await WebGpu.open()),
};

export async function openDevice({
  device = 'cpu',
  threads = availableParallelism(),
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
