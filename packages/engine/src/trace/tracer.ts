import * as tf from '@tensorflow/tfjs';
import { sizeOf, type Feeds } from '../host-tensor';
import {
  onBackend,
  runPass,
  takeResult,
  type InputFactory,
  type Lasting,
  type LossWeights,
  type ModelFunction,
  type PassResult,
  type ReadInput,
} from '../pass';
import { emit, scalar, type Value, type ValueType } from './graph';
import { TRACED_KERNELS } from './kernels';
import { broadcast, reshape } from './simplify';

const BACKEND = 'keplm-trace';

/** A tensor's data id is a box around its value in the graph, so the garbage collector does all the bookkeeping. */
interface Handle {
  value: Value;
}

const valueOf = ({ dataId }: tf.TensorInfo): Value => (dataId as Handle).value;
const infoOf = (value: Value): tf.TensorInfo => ({
  dataId: { value },
  shape: value.shape,
  dtype: value.dtype as tf.DataType,
});
const tensorOf = (value: Value): tf.Tensor => tf.engine().makeTensorFromTensorInfo(infoOf(value));

/** A TF.js backend that computes nothing: its kernels record a graph. */
class TracingBackend extends tf.KernelBackend {
  override write(values: tf.backend_util.BackendValues, shape: number[], dtype: tf.DataType): Handle {
    const constant = values as Float32Array;
    const type = dtype as ValueType;
    const uniform = constant.length > 0 && constant.every((value) => value === constant[0]);
    return { value: uniform ? broadcast(scalar(constant[0], type), shape) : { shape, dtype: type, constant } };
  }

  override readSync(): never {
    throw new Error("A compiled function cannot read a tensor's values: they do not exist until the graph runs");
  }

  override read = this.readSync;
  override disposeData = (): boolean => true;
  override incRef = (): void => undefined;
  override numDataIds = (): number => 0;
  override floatPrecision = (): 32 => 32;
  override dispose = (): void => undefined;
}

// The lowest priority: TF.js must never choose it for a user's own code.
tf.registerBackend(BACKEND, () => new TracingBackend(), -1);
for (const [kernelName, trace] of Object.entries(TRACED_KERNELS)) {
  const kernelFunc: tf.KernelFunc = ({ inputs, attrs }) => {
    const values = Object.entries(inputs ?? {}).map(([name, input]) => [name, valueOf(input!)]);
    const result = trace(Object.fromEntries(values), attrs as never);
    return Array.isArray(result) ? result.map(infoOf) : infoOf(result);
  };
  tf.registerKernel({ kernelName, backendName: BACKEND, kernelFunc });
}

export interface Trace extends PassResult<Value> {
  /** In the order that the model asked for them, so that every device draws the same dropout masks. */
  inputs: Value[];
}

let recordingForGpu = false;

/** The inputs of a window that the graph cuts out itself, and the window. */
function cutWindow(shape: number[], { mirror, offset }: Required<Lasting>): [Value[], Value] {
  const length = sizeOf(shape);
  let start = 0;
  const bound = (read: ReadInput): Value => ({ shape: [1], dtype: 'int32', read });
  const inputs: Value[] = [
    { shape: mirror.shape, dtype: 'float32', read: () => mirror.forReading(), mirror },
    bound((context) => Int32Array.of((start = offset(context)))),
    bound(() => Int32Array.of(start + length)),
  ];
  return [inputs, reshape(emit('Slice', inputs, [length]), shape)];
}

/**
 * Records what `model` does with feeds of these shapes, and its backward pass if `weights` is given. A graph `forGpu`
 * has no host kernels, and marks the inputs that can stay in the GPU's memory.
 */
export function trace<Inputs extends Feeds>(
  model: ModelFunction<Inputs>,
  feeds: Inputs,
  weights?: LossWeights,
  { forGpu = false } = {},
): Trace {
  const inputs: Value[] = [];
  const input: InputFactory = (shape, dtype, read, lasting) => {
    const { mirror, offset } = (forGpu && lasting) || {};
    if (!mirror || !offset) return tensorOf(inputs[inputs.push({ shape, dtype, read, mirror }) - 1]);
    const [parts, window] = cutWindow(shape, { mirror, offset });
    inputs.push(...parts);
    return tensorOf(window);
  };
  recordingForGpu = forGpu;
  return { inputs, ...onBackend(BACKEND, () => takeResult(runPass(model, feeds, input, weights), valueOf)) };
}

/**
 * One step with a faster form in the compiled graph. `portable` defines it in TF.js for every other backend, and tests
 * hold the two equal. It has no gradient of its own: use it inside `withGradient`.
 */
export function fused(
  inputs: tf.Tensor[],
  compiled: (...values: Value[]) => Value | Value[],
  portable: () => tf.Tensor | tf.Tensor[],
): tf.Tensor[] {
  return tf.getBackend() === BACKEND ? [compiled(...inputs.map(valueOf))].flat().map(tensorOf) : [portable()].flat();
}

/** `fused`, for a faster form that emits a host kernel. On a GPU that would send the values to and fro. */
export const fusedOnHost: typeof fused = (inputs, compiled, portable) =>
  recordingForGpu ? [portable()].flat() : fused(inputs, compiled, portable);
