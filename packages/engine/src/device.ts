import type * as tf from '@tensorflow/tfjs';
import type { Random } from 'keplm/core';
import { mapFeeds, type Feeds, type HostData } from './host-tensor';
import type { Optimizer } from './optimizer';
import type { LossWeights, ModelFunction, RunContext } from './pass';

/** Runs a model function, adding to the parameters' gradients if it trains. Results last until its next run. */
export interface Runner<Inputs> {
  run(feeds: Inputs, context: RunContext): Promise<Record<string, HostData>>;
  dispose(): Promise<void>;
}

export interface Program<Inputs, Name extends string> {
  /** The arrays are valid until the next run. */
  run(feeds: Inputs): Promise<Record<Name, Float32Array>>;
  /** Frees its compiled graphs. It compiles again if it runs again. */
  dispose(): Promise<void>;
}

export interface TrainingProgram<Inputs> {
  /** Adds the gradient of the weighted sum of the losses to each parameter's `gradient`, and returns the losses. */
  run(feeds: Inputs, random: Random): Promise<Record<string, number>>;
  dispose(): Promise<void>;
}

function contextOf(inputs: Feeds, random?: Random): RunContext {
  const feeds: HostData[] = [];
  mapFeeds(inputs, ({ data }) => feeds.push(data));
  return { feeds, random };
}

/**
 * Where plain TF.js functions run. A function may depend only on its feeds and on parameters, and may not read a
 * tensor's values: a device is free to run it once for each set of feed shapes and replay what it did.
 */
export abstract class Device {
  /** For people: the runtime and the thread count. */
  abstract readonly description: string;

  /** Whether a pass can stop midway to run code here, as `sumAcrossRanks` does. */
  get callsHost(): boolean {
    return true;
  }

  protected abstract createRunner<Inputs extends Feeds>(
    model: ModelFunction<Inputs>,
    weights?: LossWeights,
  ): Runner<Inputs>;

  /** Syncs, then frees every program of this device, and its threads. */
  abstract dispose(): Promise<void>;

  /** Makes the optimiser's update wherever this device keeps the gradients. The arguments are `Optimizer.update`'s. */
  async update(optimizer: Optimizer, step: number, rate: number, scale = 1): Promise<void> {
    optimizer.update(step, rate, scale);
  }

  /**
   * Brings parameters, gradients and optimiser state back to ordinary memory, if this device has a memory of its own.
   * Its programs always see the present values. Any other code must wait for this after a step, or it gets an error.
   */
  async sync(): Promise<void> {}

  /** `sync`, for the gradients alone. */
  async syncGradients(): Promise<void> {}

  /** For inference: no gradients, and no dropout. */
  compile<Inputs extends Feeds, Name extends string>(
    model: ModelFunction<Inputs, Record<Name, tf.Tensor>>,
  ): Program<Inputs, Name> {
    const runner = this.createRunner<Inputs>(model);
    return {
      run: async (feeds) => (await runner.run(feeds, contextOf(feeds))) as Record<Name, Float32Array>,
      dispose: () => runner.dispose(),
    };
  }

  /** `losses` returns named scalars. */
  compileTraining<Inputs extends Feeds>(
    losses: ModelFunction<Inputs>,
    weights: LossWeights = {},
  ): TrainingProgram<Inputs> {
    const runner = this.createRunner(losses, weights);
    return {
      run: async (feeds, random) => {
        const outputs = await runner.run(feeds, contextOf(feeds, random));
        return Object.fromEntries(Object.entries(outputs).map(([name, [loss]]) => [name, loss]));
      },
      dispose: () => runner.dispose(),
    };
  }
}
