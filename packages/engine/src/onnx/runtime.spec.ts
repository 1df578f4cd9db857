import * as tf from '@tensorflow/tfjs';
import { Random, silentReporter } from 'keplm/core';

const product =
  (engine, weight) =>
  ({ x }) => ({ loss: tf.sum(engine.linear(x, weight.read(), tf.zeros([1]))) });

async function gradientOn(engine, options) {
  const weight = new engine.Parameter('weight', [1, 2]);
  const x = engine.hostTensor(Float32Array.of(1, 2, 3, 4), [2, 2]);
  await engine.withDevice(options, (device) =>
    device.compileTraining(product(engine, weight)).run({ x }, new Random(0)),
  );
  return [...weight.gradient.toArray()];
}

it('turns telemetry off before ONNX Runtime loads, and has it make no copy of the outputs', async () => {
  delete process.env.ORT_DISABLE_TELEMETRY;
  const seen = { outcomes: [] };
  jest.doMock('onnxruntime-node', () => {
    seen.setting = process.env.ORT_DISABLE_TELEMETRY;
    const ort = jest.requireActual('onnxruntime-node');
    const { run } = ort.InferenceSession.prototype;
    ort.InferenceSession.prototype.run = function (...args) {
      const result = run.apply(this, args);
      result.then(
        () => seen.outcomes.push('copied'),
        () => seen.outcomes.push('not copied'),
      );
      return result;
    };
    return ort;
  });
  expect(await gradientOn(await import('../index'), { reporter: silentReporter })).toEqual([4, 6]);
  expect(seen).toEqual({ setting: '1', outcomes: ['not copied'] });
});
