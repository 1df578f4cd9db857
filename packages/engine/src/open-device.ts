import { availableParallelism } from 'node:os';
import { KgError, silentReporter, type Reporter } from 'keplm/core';
import { CompiledDevice } from './compiled-device';
import type { Device } from './device';
import { loadRuntime } from './onnx/runtime';

export interface DeviceOptions {
  /** `cpu`, the default. */
  device?: string;
  /** By default, every core. */
  threads?: number;
  reporter?: Reporter;
}

export async function openDevice({
  device = 'cpu',
  threads = availableParallelism(),
  reporter = silentReporter,
}: DeviceOptions = {}): Promise<Device> {
  if (device !== 'cpu')
    throw new KgError('KG_UNSUPPORTED', `The device "${device}" is not available`, 'Use --device cpu');
  return new CompiledDevice(await loadRuntime(threads, reporter), threads);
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
