// The conformance suite: whole training jobs on each device, against the same jobs on the reference.
import { join } from 'node:path';
import * as tf from '@tensorflow/tfjs';
import { InferenceSession } from 'onnxruntime-common';
import { packagePath } from 'keplm/core';
import { SafetensorsFile } from 'keplm/engine';
import { expectClose, EXTRA_DEVICES, scratchFolder } from 'keplm/testing';
import { evaluateRun, importGraph, initEncoder, pretrain, trainEmbeddings } from './index';

jest.mock('keplm/engine', () => {
  const engine = jest.requireActual('keplm/engine');
  const withDevice = (options, work) =>
    options.device === 'reference' ? work(new engine.ReferenceDevice()) : engine.withDevice(options, work);
  return { ...engine, withDevice };
});

const [store, encoder] = ['store', 'encoder'].map((name) => join(scratchFolder(), name));
const STEPS = 4;
const embeddings = (settings) => (job) =>
  trainEmbeddings({ ...job, dim: 8, batchSize: 16, negatives: 8, initScale: 0.3, ...settings });

const JOBS = {
  'ComplEx with shared negatives': embeddings({ model: 'complex', dropout: 0.1, optimizer: 'adagrad' }),
  'TransE against all entities': embeddings({
    model: 'transe',
    negatives: 'all',
    loss: 'margin',
    reciprocal: false,
    optimizer: 'row-adagrad',
  }),
  'self-adversarial RotatE': embeddings({ model: 'rotate', loss: 'self-adversarial', optimizer: 'adam' }),
  'an encoder with dropout and masked LM': (job) =>
    pretrain({
      ...job,
      method: 'kepler',
      encoder,
      dropout: 0.1,
      lr: 1e-3,
      maxLength: 16,
      batchTokens: 64,
      batchSize: 8,
    }),
};

const newJob = (device) => ({ store, device, threads: 1, steps: STEPS, out: join(scratchFolder(), 'run') });

const tensorsIn = (path) =>
  SafetensorsFile.use(path, async (file) => {
    const tensors = new Map();
    for (const name of file.entries.keys()) tensors.set(name, await file.read(name, Float32Array));
    return tensors;
  });

async function expectSameRun(actual, expected) {
  expect(actual).toMatchObject({ steps: STEPS, bestStep: expected.bestStep });
  // Rounding may swap two candidates that all but tie.
  expect(actual.validation.mrr).toBeCloseTo(expected.validation.mrr, 2);
  for (const file of ['checkpoint.safetensors', 'model.safetensors']) {
    const tensors = await tensorsIn(join(actual.run, file));
    for (const [name, values] of await tensorsIn(join(expected.run, file)))
      expectClose(tensors.get(name), values, 1e-4);
  }
}

beforeAll(async () => {
  await importGraph({ paths: [packagePath('datasets', 'sample')], store });
  await initEncoder({ store, out: encoder, layers: 1, hidden: 8, vocabulary: 120 });
  // An operator that WebGPU would hand to the CPU fails the test.
  const { create } = InferenceSession;
  jest.spyOn(InferenceSession, 'create').mockImplementation((model, options) => {
    const strict = options.executionProviders && { extra: { session: { disable_cpu_ep_fallback: '1' } } };
    return create.call(InferenceSession, model, { ...options, ...strict });
  });
});

describe.each(Object.entries(JOBS))('%s', (_, train) => {
  let reference;
  beforeAll(async () => (reference = await train(newJob('reference'))));

  it.each(['cpu', ...EXTRA_DEVICES])('trains, saves and ranks on %s as on the reference', async (device) => {
    const tensors = tf.memory().numTensors;
    const result = await train(newJob(device));
    expect(result.device).toMatch(device === 'cuda' ? '(CUDA)' : device);
    await expectSameRun(result, reference);
    const { mrr } = await evaluateRun({ run: result.run, split: 'valid', device, threads: 1 });
    expect(mrr).toBeCloseTo(reference.validation.mrr, 2);
    expect(tf.memory().numTensors).toBe(tensors);
    if (device === 'webgpu') expect(InferenceSession.create.mock.lastCall[1].executionProviders).toEqual(['webgpu']);
  });

  for (const device of EXTRA_DEVICES) {
    it(`resumes on ${device} after an interruption`, async () => {
      const job = newJob(device);
      const controller = new AbortController();
      let steps = 0;
      const update = () => ++steps === STEPS / 2 && controller.abort();
      const task = (label) => ({ update: label === 'Training' ? update : () => {}, finish() {} });
      const stopped = train({ ...job, signal: controller.signal, reporter: { message() {}, task } });
      await expect(stopped).rejects.toMatchObject({ code: 'KG_INTERRUPTED' });
      const result = await train({ ...job, resume: true });
      expect(result.resumedFromStep).toBe(STEPS / 2);
      await expectSameRun(result, reference);
    });
  }
});

it('refuses a device that does not exist', () =>
  expect(JOBS['TransE against all entities'](newJob('abacus'))).rejects.toMatchObject({ code: 'KG_USAGE' }));
