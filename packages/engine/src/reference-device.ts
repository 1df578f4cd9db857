import * as tf from '@tensorflow/tfjs';
import type { Runner } from './device';
import type { Feeds } from './host-tensor';
import { onBackend, type LossWeights, type ModelFunction } from './pass';
import { Eager } from './resident/eager';
import { ResidentDevice } from './resident/resident-device';

/**
 * Runs functions eagerly on TF.js's pure-JavaScript backend, and keeps nothing from one run to the next. Hundreds of
 * times slower: for checking, never training.
 */
export class ReferenceDevice extends ResidentDevice<tf.Tensor> {
  constructor() {
    super(new Eager('cpu', 'reference (TensorFlow.js, pure JavaScript)'));
    // Otherwise the backend advises, at length, to install a faster one.
    onBackend('cpu', () => Object.assign(tf.backend(), { firstUse: false }));
  }

  protected override createRunner<Inputs extends Feeds>(
    model: ModelFunction<Inputs>,
    weights?: LossWeights,
  ): Runner<Inputs> {
    const runner = super.createRunner(model, weights);
    return { ...runner, run: (feeds, context) => runner.run(feeds, context).finally(() => this.sync()) };
  }
}
