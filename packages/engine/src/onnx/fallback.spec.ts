import { spawnSync } from 'node:child_process';
import { packagePath } from 'keplm/core';

const PROGRAM = `
  const Module = require('node:module');
  const load = Module._load;
  Module._load = (name, ...rest) => {
    if (name === 'onnxruntime-node') throw new Error('not installed');
    return load(name, ...rest);
  };
  const tf = require('@tensorflow/tfjs');
  const { Random } = require('keplm/core');
  const { hostTensor, Parameter, withDevice } = require('keplm/engine');
  const weight = new Parameter('weight', [1, 1, 2]);
  const x = hostTensor(Float32Array.of(1, 2, 3, 4), [1, 2, 2]);
  const losses = ({ x }) => ({ loss: tf.sum(tf.matMul(x, weight.read(), false, true)) });
  withDevice({ reporter: { message: console.error } }, (device) => device.compileTraining(losses).run({ x }, new Random(0)))
    .then(() => console.log(weight.gradient.toArray().join()));
`;

it('trains on onnxruntime-web, and says so in one line, where the native build does not load', () => {
  const { stdout, stderr } = spawnSync(process.execPath, ['-e', PROGRAM], { cwd: packagePath(), encoding: 'utf8' });
  expect(stderr).toMatch(/^onnxruntime-node did not load.*npm install onnxruntime-node\n$/);
  expect(stdout).toBe('4,6\n');
});
