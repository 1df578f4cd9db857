import * as tf from '@tensorflow/tfjs';
import type { Random } from 'keplm/core';
import { dropoutMask, maskOffset, maskPool } from './dropout-masks';
import { mapFeeds, sizeOf, type Feeds, type HostData, type HostTensor, type Tensors } from './host-tensor';
import type { Mirrored } from './mirrored';
import './missing-gradients';
import type { Parameter } from './parameter';

/** What changes from one run of a program to the next. */
export interface RunContext {
  /** The feeds' arrays, in the order of `mapFeeds`. */
  feeds: HostData[];
  random?: Random;
}

export type ReadInput = (context: RunContext) => HostData;

/** Where an input lies in values that outlast a run, for a device that would rather keep a copy than `read` each time. */
export interface Lasting {
  mirror: Mirrored;
  /** Where the input starts, if it is only a window into a vector. It stands in for `read`, drawing what that would. */
  offset?: (context: RunContext) => number;
}

/** How a device makes a tensor of outside data: at once, or as an input of the graph that it records. */
export type InputFactory = (
  shape: number[],
  dtype: 'float32' | 'int32',
  read: ReadInput,
  lasting?: Lasting,
) => tf.Tensor;

export interface ParameterGradient<Value> {
  parameter: Parameter;
  /** Present where the gradient is for these rows only. */
  ids?: Value;
  values: Value;
}

export interface PassResult<Value> {
  outputs: Record<string, Value>;
  gradients: ParameterGradient<Value>[];
}

export type ModelFunction<Inputs, Outputs = Record<string, tf.Tensor>> = (inputs: Tensors<Inputs>) => Outputs;

/** The weight of each named loss in the objective; 1 where none is given. */
export type LossWeights = Readonly<Record<string, number | undefined>>;

/** One execution of a model function. It hands out parameters and dropout masks, and collects the gradients. */
class Pass {
  readonly gradients: ParameterGradient<tf.Tensor>[] = [];
  private readonly sources = new Map<Parameter, tf.Tensor>();
  private readonly watched = new Map<Parameter, tf.Tensor>();

  /** `root` is the scalar that TF.js differentiates by, in a training pass. */
  constructor(
    private readonly input: InputFactory,
    private readonly root?: tf.Tensor,
  ) {}

  get training(): boolean {
    return this.root !== undefined;
  }

  read(parameter: Parameter): tf.Tensor {
    if (!this.watched.has(parameter)) this.watched.set(parameter, this.watch(parameter, this.source(parameter)));
    return this.watched.get(parameter)!;
  }

  rows(parameter: Parameter, ids: tf.Tensor): tf.Tensor {
    const rows = tf.gather(this.source(parameter), tf.reshape(ids, [-1]));
    return tf.reshape(this.watch(parameter, rows, ids), [...ids.shape, ...parameter.shape.slice(1)]);
  }

  dropoutMask(shape: number[], rate: number): tf.Tensor {
    const length = sizeOf(shape);
    return this.input(shape, 'float32', ({ random }) => dropoutMask(length, rate, random!), {
      mirror: maskPool(length, rate),
      offset: ({ random }) => maskOffset(random!),
    });
  }

  private source(parameter: Parameter): tf.Tensor {
    if (!this.sources.has(parameter))
      this.sources.set(
        parameter,
        this.input(parameter.shape, 'float32', () => parameter.mirror.forReading(), { mirror: parameter.mirror }),
      );
    return this.sources.get(parameter)!;
  }

  /**
   * TF.js wants to be told beforehand what to differentiate by, but a model reveals its parameters only as it runs.
   * So each value poses as a function of `root`, and notes the gradient that arrives for it.
   */
  private watch(parameter: Parameter, value: tf.Tensor, ids?: tf.Tensor): tf.Tensor {
    if (!this.root || parameter.frozen) return value;
    const gradFunc = (gradient: tf.Tensor): tf.Tensor => {
      this.gradients.push({ parameter, ids: ids && tf.keep(tf.clone(ids)), values: tf.keep(tf.clone(gradient)) });
      return tf.scalar(0);
    };
    return tf.customGrad(() => ({ value: tf.clone(value), gradFunc }))(this.root);
  }
}

let active: Pass | undefined;

export function activePass(): Pass {
  if (!active) throw new Error('Parameters and dropout can be used only inside a function that a device runs');
  return active;
}

/** Runs `model` on TF.js's current backend, with a backward pass if `weights` is given. The caller disposes the result. */
export function runPass<Inputs extends Feeds>(
  model: ModelFunction<Inputs>,
  feeds: Inputs,
  input: InputFactory,
  weights?: LossWeights,
): PassResult<tf.Tensor> {
  const result: PassResult<tf.Tensor> = { outputs: {}, gradients: [] };
  let feedCount = 0;
  const toTensor = ({ data, shape }: HostTensor): tf.Tensor => {
    const index = feedCount++;
    return input(shape, data instanceof Int32Array ? 'int32' : 'float32', (context) => context.feeds[index]);
  };
  const forward = (root?: tf.Tensor): void => {
    active = new Pass(input, root);
    result.gradients = active.gradients;
    const outputs = model(mapFeeds(feeds, toTensor) as Tensors<Inputs>);
    for (const [name, output] of Object.entries(outputs)) result.outputs[name] = tf.keep(tf.clone(output));
  };
  const objective = (root: tf.Tensor): tf.Tensor => {
    forward(root);
    const terms = Object.entries(result.outputs).map(([name, loss]) => tf.mul(loss, weights?.[name] ?? 1));
    return terms.reduce((sum, term) => tf.add(sum, term));
  };
  try {
    tf.tidy(() => void (weights ? tf.grad(objective)(tf.scalar(0)) : forward()));
  } finally {
    active = undefined;
  }
  return result;
}

/** Converts each tensor of a result, and disposes it. */
export function takeResult<Value>(
  result: PassResult<tf.Tensor>,
  convert: (tensor: tf.Tensor) => Value,
): PassResult<Value> {
  const take = (tensor: tf.Tensor): Value => {
    const value = convert(tensor);
    tensor.dispose();
    return value;
  };
  return {
    outputs: Object.fromEntries(Object.entries(result.outputs).map(([name, tensor]) => [name, take(tensor)])),
    gradients: result.gradients.map(({ parameter, ids, values }) => ({
      parameter,
      ids: ids && take(ids),
      values: take(values),
    })),
  };
}

/** Runs `work` on the named TF.js backend, and leaves a caller's own choice of backend as it was. */
export function onBackend<Result>(name: string, work: () => Result): Result {
  tf.backend(); // Makes TF.js choose its default, if nothing has yet.
  const previous = tf.getBackend();
  // All of our backends start synchronously, so the switch is complete when the call returns.
  void tf.setBackend(name);
  try {
    return work();
  } finally {
    void tf.setBackend(previous);
  }
}
