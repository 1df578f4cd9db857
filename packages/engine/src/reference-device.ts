import * as tf from '@tensorflow/tfjs';
import { Device, type Runner } from './device';
import type { Feeds, HostData } from './host-tensor';
import { onBackend, runPass, takeResult, type InputFactory, type LossWeights, type ModelFunction } from './pass';

/** Runs functions eagerly on TF.js's pure-JavaScript backend. Hundreds of times slower: for checking, never training. */
export class ReferenceDevice extends Device {
  readonly description = 'reference (TensorFlow.js, pure JavaScript)';

  constructor() {
    super();
    // Otherwise the backend advises, at length, to install a faster one.
    onBackend('cpu', () => Object.assign(tf.backend(), { firstUse: false }));
  }

  protected createRunner<Inputs extends Feeds>(model: ModelFunction<Inputs>, weights?: LossWeights): Runner<Inputs> {
    return {
      run: async (feeds, context) => {
        const input: InputFactory = (shape, dtype, read) => tf.tensor(read(context).slice(), shape, dtype);
        const { outputs, gradients } = onBackend('cpu', () =>
          takeResult(runPass(model, feeds, input, weights), (tensor) => tensor.dataSync() as HostData),
        );
        for (const { parameter, ids, values } of gradients) {
          if (ids) {
            parameter.gradient.addRows(ids as Int32Array, values as Float32Array);
          } else {
            parameter.gradient.denseTarget().set(values);
            parameter.gradient.addDense();
          }
        }
        return outputs;
      },
      dispose: async () => undefined,
    };
  }

  async dispose(): Promise<void> {}
}
