import { createRequire } from 'node:module';
import * as tf from '@tensorflow/tfjs';
import { KgError, packagePath } from 'keplm/core';
import { onBackend } from '../pass';
import { Eager } from './eager';

const PACKAGE = '@tensorflow/tfjs-node-gpu';
const BACKEND = 'tensorflow';

function loadBackend(threads: number): void {
  // The library reads these once, as it loads.
  process.env.TF_CPP_MIN_LOG_LEVEL ??= '3';
  process.env.TF_NUM_INTRAOP_THREADS ??= String(threads);
  const load = createRequire(packagePath('package.json'));
  // The package calls two functions that Node 22 warns about, and of which Node 23 removed one.
  const util = load('node:util');
  util.isNullOrUndefined = (value: unknown) => value === null || value === undefined;
  util.isArray = Array.isArray;
  try {
    // Loading makes its backend the current one, which `onBackend` undoes.
    onBackend('cpu', () => load(PACKAGE));
  } catch (cause) {
    const [reason] = (cause as Error).message.split('\n');
    const [problem, verb] = reason.includes(`'${PACKAGE}'`)
      ? ['is not installed', 'install']
      : [`did not load (${reason})`, 'rebuild'];
    throw new KgError('KG_UNSUPPORTED', `${PACKAGE} ${problem}`, `Beside keplm, run: npm ${verb} ${PACKAGE}`, {
      cause,
    });
  }
}

/** TensorFlow's C library, on a CUDA card if it finds one. Only the first call's `threads` counts. */
export function openTensorFlow(threads: number, needsCard: boolean): Eager {
  if (!tf.findBackendFactory(BACKEND)) loadBackend(threads);
  const onCard = onBackend(BACKEND, () => Reflect.get(tf.backend(), 'isUsingGpuDevice') === true);
  if (needsCard && !onCard) {
    throw new KgError(
      'KG_UNSUPPORTED',
      'TensorFlow found no CUDA card',
      'It needs an NVIDIA card with CUDA 11 and cuDNN 8; set TF_CPP_MIN_LOG_LEVEL=0 to see what it missed',
    );
  }
  return new Eager(BACKEND, `tensorflow (${onCard ? 'CUDA' : 'CPU kernels, no CUDA card found'})`);
}
