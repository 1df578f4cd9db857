import * as tf from '@tensorflow/tfjs';
import { sizeOf, type Feeds, type HostData, type HostTensor } from '../host-tensor';
import { onBackend, runPass, type InputFactory, type LossWeights, type ModelFunction } from '../pass';
import { hostTensorOf, isOnHost, type Accelerator, type Copies, type PassRunner } from './accelerator';
import type { Computation } from './update-rules';

/** Of a copy, since a backend may go on using the array that it is given. */
const tensorOf = ({ data, shape }: HostTensor): tf.Tensor =>
  tf.tensor(data.slice(), shape, data instanceof Int32Array ? 'int32' : 'float32');

function take(tensor: tf.Tensor): HostData {
  const values = tensor.dataSync() as HostData;
  tensor.dispose();
  return values;
}

/** Runs functions operation by operation, on a backend of TF.js. */
export class Eager implements Accelerator<tf.Tensor> {
  readonly callsHost = true;

  constructor(
    private readonly backend: string,
    readonly description: string,
  ) {}

  async upload(tensor: HostTensor): Promise<tf.Tensor> {
    return onBackend(this.backend, () => tensorOf(tensor));
  }

  async download(tensor: tf.Tensor): Promise<HostData> {
    return tensor.dataSync() as HostData;
  }

  async compute({ apply }: Computation, inputs: (tf.Tensor | HostTensor)[]): Promise<tf.Tensor[]> {
    return onBackend(this.backend, () =>
      tf.tidy(() => apply(...inputs.map((input) => (isOnHost(input) ? tensorOf(input) : input)))),
    );
  }

  createRunner<Inputs extends Feeds>(
    model: ModelFunction<Inputs>,
    weights: LossWeights | undefined,
    copies: Copies<tf.Tensor>,
  ): PassRunner<Inputs, tf.Tensor> {
    return {
      run: async (feeds, context) => {
        const input: InputFactory = (shape, _, read, lasting) => {
          if (!lasting) return tensorOf({ data: read(context), shape });
          const { mirror, offset } = lasting;
          const copy = copies.find(mirror) ?? copies.keep(mirror, tf.keep(tensorOf(hostTensorOf(mirror))));
          return offset ? tf.reshape(tf.slice(copy, offset(context), sizeOf(shape)), shape) : tf.clone(copy);
        };
        const { outputs, gradients } = onBackend(this.backend, () => runPass(model, feeds, input, weights));
        return {
          outputs: Object.fromEntries(Object.entries(outputs).map(([name, tensor]) => [name, take(tensor)])),
          gradients: gradients.map(({ ids, ...rest }) => ({ ...rest, ids: ids && (take(ids) as Int32Array) })),
        };
      },
      dispose: async () => undefined,
    };
  }

  async dispose(): Promise<void> {}
}
