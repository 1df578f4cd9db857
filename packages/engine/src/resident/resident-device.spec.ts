import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import { Random } from 'keplm/core';
import { expectClose, EXTRA_DEVICES } from 'keplm/testing';
import { hostTensor, openDevice, Optimizer, OPTIMIZERS, pairwiseDistance, Parameter } from '../index';
import { Eager } from './eager';
import { ResidentDevice } from './resident-device';

const open = async (name) =>
  name === 'javascript' ? new ResidentDevice(new Eager('cpu', name)) : openDevice({ device: name, threads: 1 });

let cpu;
beforeAll(async () => {
  Object.assign(tf.backend(), { firstUse: false });
  cpu = await openDevice({ threads: 1 });
});
afterAll(() => cpu.dispose());

/** A table read by row, whole or both, beside parameters of other ranks. Each gradient depends on the values. */
function learner(device, settings) {
  const parameters = [[5, 3], [4], [], [2, 2, 2]].map((shape, at) =>
    new Parameter(`p${at}`, shape, { rateScale: 1 + at }).fillNormal(new Random(at), 1),
  );
  const [table, ...others] = parameters;
  const optimizer = new Optimizer(parameters, settings);
  const energy = (x) => tf.sum(tf.square(tf.add(x, 3)));
  const program = device.compileTraining(({ ids, whole }) => ({
    ...(ids && { rows: energy(table.rows(ids)) }),
    ...(whole && { whole: tf.mul(energy(table.read()), whole) }),
    ...Object.fromEntries(others.map((parameter) => [parameter.name, energy(parameter.read())])),
  }));
  let steps = 0;
  return {
    table,
    optimizer,
    pass: (ids) =>
      program.run(ids ? { ids: hostTensor(Int32Array.from(ids)) } : { whole: hostTensor(Float32Array.of(2), []) }),
    update: () => device.update(optimizer, ++steps, 0.05, 0.5),
    async arrays() {
      await device.sync();
      await program.dispose();
      return [...parameters.map(({ data }) => data), ...optimizer.state.values()];
    },
  };
}

describe.each(['javascript', ...EXTRA_DEVICES])('a device with its own memory: %s', (name) => {
  let device;
  beforeAll(async () => (device = await open(name)));
  afterAll(() => device.dispose());

  async function expectSameAsKernels(settings, work) {
    const [actual, expected] = [learner(device, settings), learner(cpu, settings)];
    await work(actual, device);
    await work(expected, cpu);
    const arrays = await actual.arrays();
    (await expected.arrays()).forEach((array, at) => expectClose(arrays[at], array));
  }

  it.each(OPTIMIZERS)('updates by %s as the SIMD kernels do, from rows, whole gradients and several passes', (kind) => {
    const pass = fc.option(fc.array(fc.nat(4), { minLength: 3, maxLength: 3 }), { freq: 3 });
    const steps = fc.array(fc.array(pass, { minLength: 1, maxLength: 2 }), { minLength: 2, maxLength: 3 });
    const property = fc.asyncProperty(steps, fc.constantFrom(undefined, 5), (passesByStep, clipNorm) =>
      expectSameAsKernels({ kind, clipNorm, weightDecay: 0.1 }, async ({ pass, update }) => {
        for (const passes of passesByStep) {
          for (const ids of passes) await pass(ids);
          await update();
        }
      }),
    );
    const everyMix = [[[1, 1, 3]], [null], [[0, 2, 0], null], [null, null], [[4, 4, 4], [4, 1, 0]]]; // prettier-ignore
    return fc.assert(property, { seed: 1, numRuns: 3, examples: [[everyMix, 5]] });
  });

  it('loses nothing to a sync between steps, or between the passes of one', () =>
    expectSameAsKernels({ kind: 'adam' }, async ({ pass, update }, on) => {
      for (const syncsEarly of [false, true, false]) {
        await pass([1, 1, 3]);
        if (syncsEarly) await on.sync();
        await pass(null);
        await update();
        await on.sync();
      }
    }));

  it('moves no parameter or state between steps, and refuses to show old values', async () => {
    const { table, optimizer, pass, update, arrays } = learner(device, { kind: 'adam' });
    await pass([0, 1, 2]);
    expect(() => optimizer.update(1, 0.1)).toThrow(/device.update/);
    await update();
    const moves = ['upload', 'download'].map((method) => jest.spyOn(device.accelerator, method));
    await pass([0, 1, 2]);
    await update();
    expect(moves.flatMap(({ mock }) => mock.calls)).toEqual([]);
    moves.forEach((spy) => spy.mockRestore());
    expect(() => table.data).toThrow(/device.sync/);
    expect(() => optimizer.state).toThrow(/device.sync/);

    const { values } = await device.compile(() => ({ values: table.read() })).run({});
    expect([...values]).toEqual([...(await arrays())[0]]);
  });

  it('sees values that are written between runs', async () => {
    const x = new Parameter('x', [2]);
    const program = device.compile(() => ({ sum: tf.sum(x.read()) }));
    for (const value of [1, 2]) {
      x.data.fill(value);
      expect((await program.run({})).sum[0]).toBe(2 * value);
    }
  });

  it('leaks no tensor', async () => {
    await device.sync();
    const count = () => [tf.memory().numTensors, tf.findBackend('tensorflow')?.numDataIds()];
    const before = count();
    const { pass, update, arrays } = learner(device, { kind: 'adam', clipNorm: 1 });
    for (const ids of [[1, 1, 3], null, null, [0, 1, 2]]) {
      await pass(ids);
      await pass(ids);
      await update();
    }
    await pass(null);
    await arrays();
    expect(count()).toEqual(before);
  });

  it.each(['l1', 'modulus'])('computes %s distances that take several blocks', async (distance) => {
    // Blocks of 2 queries and of 3 candidates, and a shorter last one of each.
    const vectors = [5, 7].map((count, at) => new Parameter(`v${at}`, [count, 8]).fillNormal(new Random(at), 1));
    const resultsOn = async (on) => {
      const distances = () => pairwiseDistance(distance, ...vectors.map((each) => each.read()), 120);
      vectors.forEach(({ gradient }) => gradient.clear());
      const { loss } = await on.compileTraining(() => ({ loss: tf.mean(tf.square(distances())) })).run({});
      await on.sync();
      return [[loss], ...vectors.map(({ gradient }) => gradient.toArray())];
    };
    const actual = await resultsOn(device);
    (await resultsOn(cpu)).forEach((array, at) => expectClose(actual[at], array));
  });
});
