import * as tf from '@tensorflow/tfjs';
import { Random } from 'keplm/core';
import { expectClose } from 'keplm/testing';
import { gelu, Parameter, withDevice } from '..';

it("gives GELU's slope at zero and at the extremes, where it divides by the input", async () => {
  const x = new Parameter('x', [8]);
  x.data.set([0, -0, 1e-20, -1e-40, 1, -1, 50, -50]);
  await withDevice({ threads: 1 }, (device) =>
    device.compileTraining(() => ({ sum: tf.sum(gelu(x.read())) })).run({}, new Random(0)),
  );
  // Φ(1) + φ(1) = 0.841345 + 0.241971
  expectClose(x.gradient.toArray(), [0.5, 0.5, 0.5, 0.5, 1.083316, -0.083316, 1, 0]);
});
