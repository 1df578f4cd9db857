import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as tf from '@tensorflow/tfjs';
import { dropout, hostTensor, openDevice, Parameter } from 'keplm/engine';
import { scratchFolder } from 'keplm/testing';
import { claimMemory, overlaySettings, Run, train } from './index';
import { rateFactor } from './settings';

const DEFAULTS = {
  seed: 1,
  batchSize: 4,
  lr: 0.1,
  schedule: 'linear',
  warmup: 0.1,
  validateEvery: 1,
  epochs: 6,
  patience: 0,
};
let device;
beforeAll(async () => (device = await openDevice({ threads: 1 })));
afterAll(() => device.dispose());

/** Pulls ten numbers towards random targets, three steps an epoch. */
function toyMethod({ scores, beforeStep = () => 0 } = {}) {
  const weights = new Parameter('weights', [10, 1]);
  const seen = [];
  const run = async () => ({
    score: scores ? scores[seen.push(weights.data.slice()) - 1] : weights.data[0] + weights.data[1],
  });
  return {
    weights,
    seen,
    parameters: [weights],
    optimizer: { kind: 'adam' },
    examplesPerEpoch: 10,
    *epoch(random) {
      const order = random.permutation(10);
      for (let first = 0; first < 10; first += 4) {
        const ids = order.subarray(first, first + 4);
        const build = (random) => {
          const shift = beforeStep() || 0;
          return {
            ids: hostTensor(ids),
            targets: hostTensor(
              Float32Array.from(ids, () => 5 + shift + random.next()),
              [ids.length, 1],
            ),
          };
        };
        yield { examples: ids.length, build };
      }
    },
    losses: ({ ids, targets }) => ({ error: tf.mean(tf.square(tf.sub(dropout(weights.rows(ids), 0.2), targets))) }),
    validation: { metric: 'score', run },
  };
}

const plan = (out, request = {}) =>
  Run.plan({ out, kind: 'toy', fingerprint: 'data', defaults: DEFAULTS, given: {}, ...request });
const logOf = (out) =>
  readFileSync(join(out, 'metrics.jsonl'), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
const onStep =
  (wanted, act, step = 0) =>
  () =>
    ++step === wanted ? act() : 0;

it('counts steps and examples, and logs each validation', async () => {
  const out = scratchFolder();
  const result = await train(toyMethod(), await plan(out), device);
  expect(result).toMatchObject({
    steps: 18,
    examples: 60,
    epochs: 6,
    resumedFromStep: 0,
    ranks: 1,
    stoppedBy: 'epochs',
  });
  expect(
    logOf(out)
      .filter(({ event }) => event === 'validation')
      .map(({ step }) => step),
  ).toEqual([3, 6, 9, 12, 15, 18]);
});

it('stops early, and keeps the best model rather than the last', async () => {
  const method = toyMethod({ scores: [1, 3, 2, 3, 9] });
  const run = await plan(scratchFolder(), { given: { patience: 2 } });
  expect(await train(method, run, device)).toMatchObject({
    steps: 12,
    stoppedBy: 'patience',
    bestStep: 6,
    validation: { score: 3 },
  });
  const loaded = new Parameter('weights', [10, 1]);
  await run.loadModel([loaded]);
  expect([loaded.data, method.weights.data]).toEqual([method.seen[1], method.seen[1]]);
});

it.each([1, 5, 6, 14])('ends bit for bit as an unbroken run after Ctrl-C or a crash at step %d', async (step) => {
  const [unbroken, reference] = [toyMethod(), scratchFolder()];
  await train(unbroken, await plan(reference), device);
  const validations = (out) => logOf(out).flatMap(({ validation }) => validation ?? []);
  for (const crashes of [false, true]) {
    const [out, controller] = [scratchFolder(), new AbortController()];
    const stop = () => {
      if (crashes) throw new Error('crash');
      controller.abort();
    };
    const control = { signal: controller.signal, checkpointEvery: 4 };
    await expect(
      train(toyMethod({ beforeStep: onStep(step, stop) }), await plan(out), device, control),
    ).rejects.toThrow(crashes ? 'crash' : '--resume');
    const resumed = toyMethod();
    const { resumedFromStep } = await train(resumed, await plan(out, { resume: true }), device);
    expect(resumedFromStep).toBe(crashes ? 4 * Math.floor((step - 1) / 4) : step);
    expect(resumed.weights.data).toEqual(unbroken.weights.data);
    expect(validations(out)).toEqual(validations(reference));
  }
});

it('stops at a loss that is not finite, with the last good checkpoint intact', async () => {
  const out = scratchFolder();
  const broken = toyMethod({ beforeStep: onStep(8, () => Infinity) });
  await expect(train(broken, await plan(out), device, { checkpointEvery: 3 })).rejects.toMatchObject({
    code: 'KG_NOT_FINITE',
  });
  expect(await train(toyMethod(), await plan(out, { resume: true }), device)).toMatchObject({
    resumedFromStep: 6,
    steps: 18,
  });
});

it('ends on a time budget, after one step at least', async () => {
  const result = await train(toyMethod(), await plan(scratchFolder(), { given: { maxMinutes: 1e-9 } }), device);
  expect(result).toMatchObject({ steps: 1, stoppedBy: 'time', bestStep: 1 });
});

describe('a folder that holds a run', () => {
  let out;
  beforeEach(async () => train(toyMethod(), await plan((out = scratchFolder()), { given: { lr: 0.2 } }), device));

  it('is not replaced unasked, and keeps files of the user when it is', async () => {
    await expect(plan(out)).rejects.toMatchObject({ code: 'KG_EXISTS' });
    writeFileSync(join(out, 'notes.txt'), '');
    expect(await train(toyMethod(), await plan(out, { overwrite: true, given: { steps: 2 } }), device)).toMatchObject({
      steps: 2,
      bestStep: 2,
    });
    expect(existsSync(join(out, 'notes.txt'))).toBe(true);
  });

  it('resumes with its own settings and a new budget', async () => {
    const run = await plan(out, { resume: true, given: { epochs: 8 } });
    expect(run.settings.lr).toBe(0.2);
    expect(await train(toyMethod(), run, device)).toMatchObject({ resumedFromStep: 18, steps: 24 });
  });

  it.each([{ fingerprint: 'other' }, { kind: 'other' }, { given: { lr: 0.3 } }])(
    'is not resumed with %j',
    async (change) => {
      await expect(plan(out, { resume: true, ...change })).rejects.toMatchObject({ code: 'KG_MISMATCH' });
    },
  );

  it('is refused if a later release wrote it', async () => {
    writeFileSync(join(out, 'run.json'), JSON.stringify({ formatVersion: 99, settings: {} }));
    await expect(Run.open(out)).rejects.toThrow(/version 99.*Upgrade/);
  });
});

it('never writes into a folder of other files', async () => {
  const out = scratchFolder();
  writeFileSync(join(out, 'model.safetensors'), '');
  await expect(plan(out, { overwrite: true })).rejects.toMatchObject({ code: 'KG_EXISTS' });
});

it('lets a stated length replace the default limits', () => {
  const base = { epochs: 5, patience: 3 };
  expect(overlaySettings(base, { steps: 9 })).toEqual({ steps: 9, patience: 0 });
  expect(overlaySettings(base, { maxMinutes: 2, steps: undefined })).toEqual({ maxMinutes: 2, patience: 3 });
});

it('warms the rate up, then takes it down to zero', () => {
  const factors = [0, 0.1, 0.2, 0.6, 1].map((from) =>
    rateFactor({ schedule: 'linear', warmup: 0.2 }, from, from + 0.1),
  );
  expect(factors.map((factor) => +factor.toFixed(9))).toEqual([0.5, 1, 1, 0.5, 0]);
});

it('refuses a run that no machine could hold, with numbers', () => {
  expect(() => claimMemory({ tables: 4e15 }, 'Lower --dim', undefined)).toThrow(
    /needs about 4000000.0 GB.*machine has \d/,
  );
});

describe('a method with stages', () => {
  /** Each epoch's targets are shifted by a number that is drawn when it is prepared. */
  function stagedMethod(beforeStep = () => {}) {
    const places = [];
    const stages = {
      count: 2,
      state: { shift: Int32Array.of(0), stage: Int32Array.of(0) },
      async prepareEpoch({ stage, examplesLeft, random }) {
        places.push([stage, Math.round(examplesLeft)]);
        Object.assign(stages.state, { shift: Int32Array.of(random.below(100)), stage: Int32Array.of(stage) });
      },
    };
    const method = toyMethod({ beforeStep: () => (beforeStep(), stages.state.shift[0]) });
    const run = async () => ({ score: -stages.state.stage[0], [`stage${stages.state.stage[0]}`]: 1 });
    return { ...method, stages, places, validation: { metric: 'score', run } };
  }
  const newRun = (request) => plan(join(scratchFolder(), 'run'), request);

  it("cuts an epoch short at a stage's end, and keeps the last model with every stage's metrics", async () => {
    const method = stagedMethod();
    const result = await train(method, await newRun({ given: { steps: 8 } }), device);
    // Steps take 4, 4, 2 and 4 examples in each stage.
    expect(method.places).toEqual([
      [0, Infinity],
      [0, 3],
      [1, 14],
      [1, 3],
    ]);
    expect(result).toMatchObject({ bestStep: 8, validation: { score: -1, stage0: 1, stage1: 1 } });
  });

  it('begins each stage with a fresh optimiser and the whole rate', async () => {
    const seen = [];
    const method = stagedMethod(() => seen.push(method.weights.data.slice()));
    await train(method, await newRun({ given: { steps: 8, warmup: 0 } }), device);
    // Adam's first update moves a value by the rate exactly, unless dropout hid it.
    const moves = Array.from(seen[5], (value, at) => Math.abs(value - seen[4][at])).filter(Boolean);
    expect(moves.length).toBeGreaterThan(0);
    for (const move of moves) expect(move).toBeCloseTo(0.1, 5);
  });

  it.each([2, 3, 4, 5])('resumes after step %d to the same bits, with the state of its stages', async (last) => {
    const [whole, resumed, stop] = [stagedMethod(), stagedMethod(), new AbortController()];
    await train(whole, await newRun({ given: { steps: 8 } }), device);
    let steps = 0;
    const run = await newRun({ given: { steps: 8 } });
    const stopped = stagedMethod(() => ++steps === last && stop.abort());
    await expect(train(stopped, run, device, { signal: stop.signal })).rejects.toThrow(`step ${last} `);
    await train(resumed, await plan(run.folder, { resume: true }), device);
    expect(resumed.weights.data).toEqual(whole.weights.data);
    expect([...stopped.places, ...resumed.places]).toEqual(whole.places);
  });
});
