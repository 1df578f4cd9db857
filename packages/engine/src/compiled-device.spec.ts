import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import { Random } from 'keplm/core';
import { expectClose, EXTRA_DEVICES } from 'keplm/testing';
import * as engine from './index';
import { TRACED_KERNELS } from './trace/kernels';

const { hostTensor, openDevice, Parameter, ReferenceDevice } = engine;
const reference = new ReferenceDevice();
let compiled;
beforeAll(async () => (compiled = await openDevice({ threads: 2 })));
afterAll(() => compiled.dispose());

const ints = (...values) => tf.tensor1d(values, 'int32');
const positive = (x) => tf.add(tf.square(x), 0.5);
const asFloat = (x) => tf.cast(x, 'float32');
const makeParameters = (shapes) =>
  shapes.map((shape, at) => new Parameter(`p${at}`, shape).fillNormal(new Random(at), 1));

/** The output of `op`, and the gradients of a fixed random mix of it. */
async function evaluate(device, op, parameters) {
  const output = () => op(...parameters.map((parameter) => parameter.read()));
  const inference = device.compile(() => ({ output: output() }));
  const values = (await inference.run({})).output.slice();
  const random = new Random(9);
  const mix = Float32Array.from(values, () => random.normal());
  const training = device.compileTraining((feeds) => ({ loss: tf.sum(tf.mul(tf.reshape(output(), [-1]), feeds.mix)) }));
  parameters.forEach(({ gradient }) => gradient.clear());
  await training.run({ mix: hostTensor(mix) }, new Random(1));
  await device.sync();
  const loss = async () => (await inference.run({})).output.reduce((sum, value, at) => sum + value * mix[at], 0);
  return { values, gradients: parameters.map(({ gradient }) => gradient.toArray()), loss };
}

async function expectSameAsReference(op, shapes, device = compiled, tolerance = 1e-5) {
  const parameters = makeParameters(shapes);
  const [actual, expected] = [await evaluate(device, op, parameters), await evaluate(reference, op, parameters)];
  expectClose(actual.values, expected.values, tolerance);
  expected.gradients.forEach((gradient, at) => expectClose(actual.gradients[at], gradient, tolerance));
}

const ONE = [[3, 4]];
const TWO = [[3, 4], [4]];
const unary = (name, prepare = (x) => x) => [name, (x) => tf[name](prepare(x)), ONE];
const masked = (name) => [name, (a, b) => tf.mul(a, asFloat(tf[name](tf.sign(a), tf.sign(b)))), TWO];
const logical = (name) => [
  name,
  (a) => tf.mul(a, asFloat(tf[name](tf.greater(a, 0), tf.tensor([true, false, true, false])))),
  ONE,
];

const KERNEL_CASES = [
  ...['abs', 'cos', 'erf', 'exp', 'neg', 'relu', 'sigmoid', 'sin', 'softplus', 'square', 'tanh', 'softmax'].map(
    (name) => unary(name),
  ),
  ...['leakyRelu', 'logSigmoid', 'logSoftmax'].map((name) => unary(name)),
  ['logSumExp', (x) => tf.logSumExp(x, 1), ONE],
  ['clipByValue', (x) => tf.clipByValue(x, -0.5, 0.25), ONE],
  ['addN', (x) => tf.addN([x, tf.square(x), tf.exp(x)]), ONE],
  ['a hinge', (x) => tf.maximum(tf.sub(0.5, x), 0), ONE],
  ['where, by a comparison', (a, b) => tf.where(tf.logicalNot(tf.less(a, b)), a, b), TWO],
  ...['argMax', 'argMin'].map((name) => [
    `oneHot of ${name}`,
    (x) => tf.mul(x, asFloat(tf.oneHot(tf[name](engine.stopGradient(x), 1), 4))),
    ONE,
  ]),
  ['range', (x) => tf.mul(x, tf.range(1, 8, 2)), ONE],
  ...['log', 'reciprocal', 'rsqrt', 'sqrt'].map((name) => unary(name, positive)),
  ...['add', 'sub', 'mul'].map((name) => [name, tf[name], TWO]),
  ...['maximum', 'minimum'].map((name) => [name, tf[name], [...ONE, ...ONE]]),
  ...['equal', 'notEqual', 'greater', 'greaterEqual', 'less', 'lessEqual'].map(masked),
  ...['logicalAnd', 'logicalOr'].map(logical),
  ['div', (a, b) => tf.div(a, positive(b)), TWO],
  ['pow', (a) => tf.pow(positive(a), 1.5), ONE],
  ['where', (a, b) => tf.where(tf.tensor([true, false, false, true]), a, b), TWO],
  ...['sum', 'mean', 'max', 'min'].flatMap((name) => [
    [`${name} of all`, (x) => tf[name](x), ONE],
    [`${name} along axes`, (x) => tf[name](x, [0, -1], name === 'sum' || name === 'mean'), [[2, 3, 4]]],
  ]),
  ...[false, true].flatMap((left) =>
    [false, true].flatMap((right) =>
      [[], [2, 3]].map((batch) => [
        `matMul [${batch}] ${left} ${right}`,
        (a, b) => tf.matMul(tf.mul(a, 0.5), tf.neg(b), left, right),
        [
          [...batch, ...(left ? [4, 3] : [3, 4])],
          [...batch, ...(right ? [5, 4] : [4, 5])],
        ],
      ]),
    ),
  ),
  ['reshape', (x) => tf.reshape(tf.expandDims(x, -1), [2, -1]), ONE],
  ['transpose', (x) => tf.transpose(x, [1, 2, 0]), [[2, 3, 4]]],
  ['tile', (x) => tf.tile(x, [2, 1]), ONE],
  ['broadcastTo', (x) => tf.broadcastTo(x, [3, 4]), [[1, 4]]],
  [
    'concat',
    (a, b) => tf.concat([a, b], -1),
    [
      [3, 4],
      [3, 2],
    ],
  ],
  ['split with an unused part', (x) => tf.split(x, [1, 3], 1)[1], ONE],
  [
    'stack',
    (a, b) => tf.stack([a, b], 1),
    [
      [3, 4],
      [3, 4],
    ],
  ],
  ['unstack', (x) => tf.unstack(x, 1)[2], ONE],
  ['slice', (x) => tf.slice(x, [1, 1], [-1, 2]), ONE],
  [
    'pad',
    (x) =>
      tf.pad(
        x,
        [
          [1, 0],
          [0, 2],
        ],
        3,
      ),
    ONE,
  ],
  ['gather with repeats', (x) => tf.gather(x, ints(2, 0, 2, 2)), ONE],
  ['gather along columns', (x) => tf.gather(x, ints(3, 0, 3), 1), ONE],
  ['gather by a matrix', (x) => tf.gather(x, tf.reshape(ints(2, 0, 2, 1), [2, 2])), ONE],
  ['gather in a batch', (x) => tf.gather(x, tf.reshape(ints(2, 0, 1, 1), [2, 2]), 1, 1), [[2, 3, 4]]],
  ['max of the middle axis', (x) => tf.max(x, 1), [[2, 3, 4]]],
  ['max that keeps its axis', (x) => tf.max(x, 1, true), [[2, 3, 4]]],
  ['constants', (x) => tf.add(tf.mul(x, tf.fill([4], 2)), tf.add(tf.onesLike(x), tf.zerosLike(x))), ONE],
  ['an input as the output', (x) => x, ONE],
  ['a value used twice', (x) => tf.add(tf.add(x, x), tf.neg(tf.div(x, 4))), ONE],
];

const CUSTOM_GRADIENTS = [
  ['linear', engine.linear, [[3, 4], [5, 4], [5]]],
  ['layerNorm', (x, gain, bias) => engine.layerNorm(x, gain, bias, 1e-5), [[3, 6], [6], [6]]],
  ['gelu', engine.gelu, ONE],
  ['gelu of linear', (...inputs) => engine.gelu(engine.linear(...inputs)), [[3, 4], [5, 4], [5]]],
  ['repeatRows', (x) => engine.repeatRows(x, ints(0, 0, 2, 0)), ONE],
  ['pickCells', (x) => engine.pickCells(x, ints(3, 0, 11)), ONE],
  ['summedCrossEntropy', (x) => engine.summedCrossEntropy(x, ints(3, 0, 11), tf.tensor([2, 0, 1])), ONE],
  ['replaceCells', (x, values) => engine.replaceCells(x, ints(3, 0, 11), values), [[3, 4], [3]]],
  ['crossEntropy', (x) => engine.crossEntropy(x, ints(3, 0, 1)), ONE],
  [
    'mean crossEntropy of a product',
    (a, b) => tf.mean(engine.crossEntropy(tf.matMul(a, b), ints(3, 0, 1))),
    [
      [3, 2],
      [2, 4],
    ],
  ],
  [
    'l1 distance',
    (a, b) => engine.pairwiseDistance('l1', a, b),
    [
      [3, 6],
      [5, 6],
    ],
  ],
  [
    'modulus distance',
    (a, b) => tf.neg(engine.pairwiseDistance('modulus', a, b)),
    [
      [3, 6],
      [5, 6],
    ],
  ],
];

describe('the compiled device', () => {
  const traced = new Set();
  beforeAll(() => {
    for (const kernel of tf.getKernelsForBackend('keplm-trace')) {
      const { kernelFunc } = kernel;
      kernel.kernelFunc = (call) => (traced.add(kernel.kernelName), kernelFunc(call));
    }
  });

  it.each([...KERNEL_CASES, ...CUSTOM_GRADIENTS])('agrees with the reference backend on %s', (_, op, shapes) =>
    expectSameAsReference(op, shapes),
  );

  it('has no kernel that those cases leave out', () => {
    expect([...traced].sort()).toEqual(Object.keys(TRACED_KERNELS).sort());
  });

  it.each(CUSTOM_GRADIENTS)('gives %s the gradient that finite differences give', async (_, op, shapes) => {
    const parameters = makeParameters(shapes);
    const { gradients, loss } = await evaluate(compiled, op, parameters);
    for (const [index, { data }] of parameters.entries()) {
      const slopes = [];
      for (const [at, value] of data.entries()) {
        data[at] = value + 2e-3;
        const above = await loss();
        data[at] = value - 2e-3;
        slopes.push((above - (await loss())) / 4e-3);
        data[at] = value;
      }
      expectClose(gradients[index], slopes, 2e-3);
    }
  });

  it('computes distances of any size as the reference does', async () => {
    const sizes = [
      fc.integer({ min: 1, max: 11 }),
      fc.constantFrom(1, 2, 7, 128, 129, 261),
      fc.integer({ min: 1, max: 13 }),
    ];
    // The reference takes microseconds for each difference, so not all three sizes are large at once.
    const affordable = fc.tuple(...sizes).filter(([rows, columns, half]) => rows * columns * half < 4000);
    const property = fc.asyncProperty(fc.constantFrom('l1', 'modulus'), affordable, (distance, [rows, columns, half]) =>
      expectSameAsReference(
        (a, b) => engine.pairwiseDistance(distance, a, b),
        [
          [rows, 2 * half],
          [columns, 2 * half],
        ],
      ),
    );
    await fc.assert(property, { seed: 1, numRuns: 25, examples: [['modulus', [5, 129, 9]]] });
  });

  it('sums the gradient of a much-repeated row without losing any', async () => {
    const [table] = makeParameters([[4, 256]]);
    const program = compiled.compileTraining(({ ids }) => ({ loss: tf.sum(tf.gather(table.read(), ids)) }));
    await program.run({ ids: hostTensor(new Int32Array(4000).fill(1)) }, new Random(0));
    expect(new Set(table.gradient.toArray().subarray(256, 512))).toEqual(new Set([4000]));
  });

  it('adds row gradients, whole gradients and those of later runs together', async () => {
    const [table] = makeParameters([[3, 2]]);
    const losses = ({ ids }) => ({ rows: tf.sum(table.rows(ids)), whole: tf.sum(table.read()) });
    const program = compiled.compileTraining(losses, { whole: 10 });
    await program.run({ ids: hostTensor(Int32Array.of(2, 2, 0)) }, new Random(0));
    await program.run({ ids: hostTensor(Int32Array.of(2)) }, new Random(0));
    expect([...table.gradient.toArray()]).toEqual([21, 21, 20, 20, 23, 23]);
  });

  it('computes no gradient for a frozen parameter or through stopGradient', async () => {
    const [free, frozen] = makeParameters([[2], [2]]);
    frozen.frozen = true;
    const loss = () => tf.sum(tf.mul(tf.mul(free.read(), frozen.read()), engine.stopGradient(free.read())));
    await compiled.compileTraining(() => ({ loss: loss() })).run({}, new Random(0));
    expectClose(
      free.gradient.toArray(),
      free.data.map((value, at) => value * frozen.data[at]),
    );
    expect([...frozen.gradient.toArray()]).toEqual([0, 0]);
  });

  it('drops a fresh, seeded share of values in training, and none in inference', async () => {
    const x = new Parameter('x', [20_000]);
    x.data.fill(1);
    const model = () => ({ loss: tf.sum(engine.dropout(x.read(), 0.25)) });
    const maskFor = async (device, seed) => {
      x.gradient.clear();
      await device.compileTraining(model).run({}, new Random(seed));
      return x.gradient.toArray();
    };
    const [first, second] = [await maskFor(compiled, 1), await maskFor(compiled, 2)];
    expect(first.filter((kept) => kept === 0).length / 20_000).toBeCloseTo(0.25, 1);
    expect(first.filter((kept, at) => kept === 0 && second[at] === 0).length / 20_000).toBeCloseTo(1 / 16, 2);
    expect(await maskFor(reference, 1)).toEqual(first);
    expect((await compiled.compile(model).run({})).loss[0]).toBe(20_000);
  });

  it('runs shapes that differ only in lengths and constants in one session', async () => {
    const loads = jest.spyOn(compiled.runtime, 'createSession');
    const program = compiled.compile(({ x }) => ({ y: tf.mul(tf.reshape(x, [2, -1]), x.size) }));
    for (const length of [4, 8, 6, 4]) {
      const { y } = await program.run({ x: hostTensor(new Float32Array(length).fill(1)) });
      expect([...y]).toEqual(new Array(length).fill(length));
    }
    expect(loads).toHaveBeenCalledTimes(1);
    loads.mockRestore();
  });

  it('follows its feeds through more graphs than it keeps loaded, and leaks no tensor', async () => {
    const before = tf.memory().numTensors;
    const program = compiled.compile(({ nested }) => ({ sum: tf.addN(tf.unstack(nested.x)) }));
    for (const length of [1, 2, 3, 4, 5, 6, 1, 6]) {
      const { sum } = await program.run({ nested: { x: hostTensor(new Float32Array(length).fill(length)) } });
      expect(sum[0]).toBe(length ** 2);
    }
    expect(tf.memory().numTensors).toBe(before);
  });

  it('refuses a function that reads values while it is traced', async () => {
    const program = compiled.compile(({ x }) => ({ y: tf.scalar(x.dataSync()[0]) }));
    await expect(program.run({ x: hostTensor(Float32Array.of(1)) })).rejects.toThrow(/cannot read/);
  });
});

for (const name of EXTRA_DEVICES) {
  describe(`the ${name} device`, () => {
    let device;
    beforeAll(async () => (device = await openDevice({ device: name, threads: 1 })));
    afterAll(() => device.dispose());

    // WebGPU promises its sines and cosines to about this accuracy.
    it.each([...KERNEL_CASES, ...CUSTOM_GRADIENTS])('agrees with the reference backend on %s', (_, op, shapes) =>
      expectSameAsReference(op, shapes, device, 5e-4),
    );
  });
}
