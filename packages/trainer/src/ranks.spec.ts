// What needs no MPI. The tests under a real one are in tools/mpi.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { among, ranks } from 'keplm/core';
import { Parameter } from 'keplm/engine';
import { scratchFolder } from 'keplm/testing';
import { Run, withRanks } from './index';

const defaults = { seed: 0, batchSize: 4, lr: 0.1, schedule: 'linear', warmup: 0, validateEvery: 1, epochs: 1 };
const plan = (out, request) => Run.plan({ out, kind: 'toy', fingerprint: 'data', defaults, given: {}, ...request });

describe('started by a launcher', () => {
  const launch = { PMI_RANK: '1', PMI_SIZE: '2', KG_MPI: join(scratchFolder(), 'libmpi.so') };
  beforeEach(() => Object.assign(process.env, launch));
  afterEach(() => Object.keys(launch).forEach((name) => delete process.env[name]));

  it('does no work where the library is missing', async () => {
    const work = jest.fn();
    await expect(withRanks(work)).rejects.toThrow(/rank 1 of 2, but no MPI library loads.*KG_MPI/);
    expect(work).not.toHaveBeenCalled();
  });

  it('plans no run before the ranks have joined', () => expect(plan(scratchFolder())).rejects.toThrow('withRanks'));
});

it('multiplies the batch by the ranks that begin a run, and keeps it on any others', async () => {
  const out = scratchFolder();
  const batchOn = async (count, request) => {
    const run = await among({ ...ranks(), count }, () => plan(out, request));
    await run.begin();
    writeFileSync(run.path('checkpoint'), '');
    return run.settings.batchSize;
  };
  expect(await batchOn(3)).toBe(12);
  expect(await batchOn(2, { overwrite: true, given: { batchSize: 8 } })).toBe(16);
  for (const batchSize of [undefined, 8, 4]) expect(await batchOn(4, { resume: true, given: { batchSize } })).toBe(16);
  await expect(batchOn(4, { resume: true, given: { batchSize: 5 } })).rejects.toThrow('--batch-size 8, not 5');
});

it("lays two ranks' rows out alike, with only the rows that either touched", () => {
  const [first, second] = [0, 1].map(() => new Parameter('table', [1000, 2]).gradient);
  first.addRows(Int32Array.of(7, 900), Float32Array.of(1, 2, 3, 4));
  second.addRows(Int32Array.of(5, 7), Float32Array.of(10, 20, 30, 40));
  const reaches = [first.reach, second.reach];
  expect([...first.widen(reaches)]).toEqual([1, 2, 3, 4, 0, 0]);
  expect([...second.widen(reaches)]).toEqual([30, 40, 0, 0, 10, 20]);
  expect([...second.widen(['whole', second.reach]).subarray(10, 16)]).toEqual([10, 20, 0, 0, 30, 40]);
});
