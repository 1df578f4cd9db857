import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { KG, scratchFolder } from 'keplm/testing';
import {
  callOnRanks,
  describeWithMpi,
  jsonOf,
  largestGap,
  launcher,
  MPIS,
  readTensors,
  run,
  start,
  writeInputs,
} from './testing';

describeWithMpi('under MPI', () => {
  const folder = scratchFolder();
  const [store, encoder] = [join(folder, 'store'), join(folder, 'encoder')];
  const { graph, corpus, labelled } = writeInputs(1100);
  const text = { encoder, dropout: 0, lr: 2e-4 };
  const kepler = { ...text, method: 'kepler', store, maxLength: 16 };
  const complex = { model: 'complex', store, dim: 16, lr: 0.02, initScale: 0.1 };
  const JOBS = {
    mlm: ['pretrain', { ...text, method: 'mlm', corpus, maxLength: 16, batchTokens: 64 }],
    finetune: ['finetune', { ...text, task: 'classify', train: labelled, batchTokens: 48 }],
    'kg-bert': ['pretrain', { ...text, method: 'kg-bert', store, task: 'relation' }],
    kepler: ['pretrain', { ...kepler, mlmShare: 0.5 }],
    'kepler in several passes': ['pretrain', { ...kepler, variant: 'rel', passTokens: 64 }],
    'kepler as published': ['pretrain', { ...kepler, paper: true, score: 'transe-l2' }],
    contrastive: ['pretrain', { ...kepler, method: 'contrastive' }],
    'embeddings, 1-vs-all': ['trainEmbeddings', { ...complex, relationWeight: 0.1 }],
    'embeddings, by row': ['trainEmbeddings', { ...complex, negatives: 64, groupSize: 4 }],
  };
  const callsOf = (names, label, settings) =>
    names.map((name) => {
      const [call, options] = JOBS[name];
      return [call, { steps: 20, validateEvery: 100, ...options, out: join(folder, `${label} ${name}`), ...settings }];
    });
  const byName = (names, results) => Object.fromEntries(names.map((name, at) => [name, results[at]]));
  const train = (out, ...flags) => [KG, 'train', 'complex', '--store', store, '--out', out, '--dim', 16, ...flags];
  let alone;

  beforeAll(() => {
    const names = Object.keys(JOBS);
    const results = callOnRanks('', 1, [
      ['importGraph', { paths: [graph], store }],
      ['initEncoder', { out: encoder, store, layers: 1, hidden: 32 }],
      ...callsOf(names, 'alone', { batchSize: 16 }),
    ]);
    alone = byName(names, results.slice(2));
  });

  // Jest refuses an empty table, even in a block that it skips.
  describe.each(MPIS.length > 0 ? MPIS : ['no MPI'])('%s', (mpi) => {
    it('gathers, sums and broadcasts among three ranks, and throws the error of one on all', () => {
      const { status, stdout } = run([...launcher(mpi, 3), join(__dirname, 'testing/collectives.cjs')]);
      const own = 'Its disk is full. Make room.';
      expect(stdout.trim().split('\n').sort()).toEqual(
        [own, `Rank 2: ${own}`, `Rank 2: ${own}`].map((message) => `KG_LIMIT ${message}`),
      );
      expect(status).toBe(0);
    });

    describe('two ranks at half the batch', () => {
      const names = mpi === MPIS[0] ? Object.keys(JOBS) : ['mlm', 'kepler', 'embeddings, by row'];
      let shared;
      beforeAll(() => (shared = byName(names, callOnRanks(mpi, 2, callsOf(names, mpi, { batchSize: 8 })))));

      it.each(names)("give one rank's weights within 1e-5 after 20 steps: %s", (name) => {
        const { examples, settings } = alone[name];
        expect(shared[name]).toMatchObject({ ranks: 2, steps: 20, examples, settings });
        expect(largestGap(shared[name], alone[name])).toBeLessThan(1e-5);
      });
    });

    it('ends the job when a rank is killed, and resumes alone to where an unbroken run ends', async () => {
      const out = join(folder, `${mpi} killed`);
      const flags = ['--negatives', 64, '--batch-size', 8, '--lr', 0.02, '--init-scale', 0.1, '--schedule', 'constant'];
      const job = start([...launcher(mpi, 2), ...train(out, ...flags, '--steps', 1e6, '--checkpoint-every', 5)]);
      await job.waitForFile(join(out, 'checkpoint.safetensors'));
      process.kill(job.pidOf(1), 'SIGKILL');
      expect((await job.ended).status).not.toBe(0);

      const { step } = JSON.parse(readTensors(join(out, 'checkpoint.safetensors')).metadata.state);
      const resumed = jsonOf([process.execPath, ...train(out, ...flags, '--steps', step + 5, '--resume', '--json')]);
      expect(resumed).toMatchObject({ resumedFromStep: step, ranks: 1, examples: 16 * (step + 5) });
      const [unbroken] = callOnRanks('', 1, [['trainEmbeddings', { ...resumed.settings, store, out: `${out} whole` }]]);
      expect(largestGap(resumed, unbroken)).toBeLessThan(1e-5);
    });
  });

  const [mpi] = MPIS;

  it('trains alike where some ranks have no query and no text', () => {
    const names = ['kepler', 'embeddings, by row'];
    const small = (label, batchSize) =>
      callsOf(names, label, { batchSize, steps: 5 }).map(([call, options]) => [
        call,
        { ...options, ...(options.method && { sampling: 'triples' }) },
      ]);
    const [three, one] = [callOnRanks(mpi, 3, small('three', 1)), callOnRanks(mpi, 1, small('one', 3))];
    names.forEach((_, at) => expect(largestGap(three[at], one[at])).toBeLessThan(1e-5));
  });

  it('ranks and encodes with exactly the results of one process', () => {
    const [table, bi, contrastive] = ['embeddings, by row', 'kepler', 'contrastive'].map((name) => alone[name].run);
    const kgBert = { ...text, method: 'kg-bert', store, steps: 0, out: join(folder, 'classifier'), task: 'classify' };
    callOnRanks(mpi, 1, [['pretrain', kgBert]]);
    const evaluate = (count) => {
      for (const trained of [bi, contrastive, table, kgBert.out])
        rmSync(join(trained, 'cache'), { recursive: true, force: true });
      const asked = [
        { run: table },
        { run: bi },
        { run: contrastive, neighborHops: 2 },
        { run: [table, bi] },
        { run: kgBert.out, sample: 3 },
      ];
      const results = callOnRanks(
        mpi,
        count,
        asked.map((options) => ['evaluateRun', options]),
      );
      return { results, vectors: readFileSync(join(bi, 'cache', 'entities.f32')) };
    };
    const [one, two] = [evaluate(1), evaluate(2)];
    expect(two.results).toEqual(one.results);
    expect(two.vectors.equals(one.vectors)).toBe(true);
  });

  it('keeps to one clock, and prints one result', () => {
    const result = jsonOf([...launcher(mpi, 2), ...train(join(folder, 'timed'), '--max-minutes', 0.02, '--json')]);
    expect(result).toMatchObject({ ranks: 2, stoppedBy: 'time', settings: { batchSize: 1000 } });
  });

  it('saves and stops every rank when one is interrupted, and resumes partitions on other ranks', async () => {
    const out = join(folder, 'interrupted');
    const flags = ['--partitions', 8, '--batch-size', 100, '--negatives', 64];
    const job = start([...launcher(mpi, 2), ...train(out, ...flags, '--epochs', 1000, '--checkpoint-every', 7)]);
    await job.waitForFile(join(out, 'checkpoint.safetensors'));
    process.kill(job.pidOf(1), 'SIGINT');
    const { status, output } = await job.ended;
    expect(status).toBe(1);
    const [[, step], ...repeats] = output.matchAll(/kg: Training stopped at step (\d+) /g);
    expect(repeats).toEqual([]);
    const resumed = jsonOf([...launcher(mpi, 3), ...train(out, ...flags, '--epochs', 4, '--resume', '--json')]);
    expect(resumed).toMatchObject({ resumedFromStep: Number(step), ranks: 3, settings: { batchSize: 200 } });
    // Chance is 0.007.
    expect(resumed.validation.mrr).toBeGreaterThan(0.1);
  });

  it('reports a wrong call once, and leaves other commands to the first rank', () => {
    const wrong = run([...launcher(mpi, 2), KG, 'train', 'complex', '--store', store]);
    expect([wrong.status, wrong.stderr]).toEqual([2, 'kg: --out is required. See --help.\n']);
    const imported = jsonOf([...launcher(mpi, 2), KG, 'import', 'sample', '--store', join(folder, 'once'), '--json']);
    expect(imported.stored).toBe(imported.read);
  });

  (MPIS.includes('mpich') && MPIS.includes('openmpi') ? it : it.skip)("refuses another launcher's library", () => {
    const env = { ...process.env, KG_MPI: 'libmpich.so.12' };
    const { status, stderr } = run([...launcher('openmpi', 2), ...train(join(folder, 'copies'))], { env });
    expect(stderr).toContain('libmpich.so.12 finds 1, so it does not belong to this launcher');
    expect(status).toBe(1);
  });
});
