import type { DeviceOptions } from 'keplm/engine';
import type { RunTarget, TrainingControl } from 'keplm/trainer';

/** The options of every training job that are not settings of the model, and so may differ when a run resumes. */
export interface TrainingJob extends RunTarget, DeviceOptions, TrainingControl {}

/** Separates those from the rest. */
export function splitJob<Options extends TrainingJob>(
  options: Options,
): [TrainingJob, Omit<Options, keyof TrainingJob>] {
  const { out, resume, overwrite, device, threads, checkpointEvery, reporter, signal, ...rest } = options;
  return [{ out, resume, overwrite, device, threads, checkpointEvery, reporter, signal }, rest];
}
