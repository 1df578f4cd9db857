import type { Feeds, HostData, HostTensor } from '../host-tensor';
import type { Mirrored } from '../mirrored';
import type { Parameter } from '../parameter';
import type { LossWeights, ModelFunction, RunContext } from '../pass';
import type { Computation } from './update-rules';

/** An array in an accelerator's memory. */
export interface DeviceArray {
  shape: number[];
  dispose(): void;
}

/** A pass's results: outputs and row ids in ordinary memory, and gradients left on the accelerator. */
export interface DevicePass<Held> {
  outputs: Record<string, HostData>;
  gradients: { parameter: Parameter; ids?: Int32Array; values: Held }[];
}

/** The accelerator's copies of values that outlast a run. */
export interface Copies<Held> {
  /** Undefined if it has none, or one that is out of date. */
  find(mirror: Mirrored): Held | undefined;
  keep(mirror: Mirrored, array: Held): Held;
}

export interface PassRunner<Inputs, Held> {
  run(feeds: Inputs, context: RunContext): Promise<DevicePass<Held>>;
  dispose(): Promise<void>;
}

/** All that `ResidentDevice` needs of a runtime with its own memory. The caller disposes each array that it is given. */
export interface Accelerator<Held extends DeviceArray> {
  readonly description: string;
  readonly callsHost: boolean;
  upload(tensor: HostTensor): Promise<Held>;
  download(array: Held): Promise<HostData>;
  compute(computation: Computation, inputs: (Held | HostTensor)[]): Promise<Held[]>;
  createRunner<Inputs extends Feeds>(
    model: ModelFunction<Inputs>,
    weights: LossWeights | undefined,
    copies: Copies<Held>,
  ): PassRunner<Inputs, Held>;
  dispose(): Promise<void>;
}

export const isOnHost = (array: DeviceArray | HostTensor): array is HostTensor => !('dispose' in array);

export const hostTensorOf = (mirror: Mirrored): HostTensor => ({ data: mirror.forReading(), shape: mirror.shape });
