import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { dataPath, describeWithData, KG, kg, kgJson, scratchFile, scratchFolder } from 'keplm/testing';
import { evaluateRun, importGraph, predictLinks, trainEmbeddings } from 'keplm/workflows';

const SIDE = 9;
const cell = (x, y) => `c${x}_${y}`;
const fresh = () => join(scratchFolder(), 'new');

/** A grid whose links are steps across it, so that held-out links follow from the rest. */
function gridRows(side) {
  const steps = { east: [1, 0], north: [0, 1], diagonal: [1, 1], far: [2, 0], high: [0, 2] };
  const cells = Array.from({ length: side * side }, (_, at) => [at % side, Math.floor(at / side)]);
  return Object.entries(steps).flatMap(([name, [dx, dy]]) =>
    cells.filter(([x, y]) => x + dx < side && y + dy < side).map(([x, y]) => [cell(x, y), name, cell(x + dx, y + dy)]),
  );
}

const tsv = (name, rows) => scratchFile(name, rows.map((row) => `${row.join('\t')}\n`).join(''));
const ROWS = gridRows(SIDE);
const [TEST, VALID, TRAIN] = [(at) => at % 13 === 0, (at) => at % 13 === 6, (at) => at % 13 !== 0 && at % 13 !== 6].map(
  (keep) => ROWS.filter((_, at) => keep(at)),
);
const NAMES = [
  [cell(0, 0), 'Corner'],
  [cell(1, 1), 'twin'],
  [cell(2, 2), 'twin'],
];

async function storeOf(train) {
  const store = fresh();
  await importGraph({
    store,
    paths: [tsv('train.tsv', train), tsv('valid.tsv', VALID), tsv('test.tsv', TEST), tsv('entity2text.txt', NAMES)],
  });
  return store;
}

const QUICK = { dim: 32, epochs: 60, batchSize: 200, validateEvery: 20, threads: 1 };
let store, run;
beforeAll(async () => {
  store = await storeOf(TRAIN);
  await trainEmbeddings({ ...QUICK, model: 'transe', store, out: (run = fresh()) });
});

describe('training', () => {
  // Guessing among 81 cells gives an MRR of 0.06.
  it.each([
    { model: 'complex' },
    { model: 'complex', negatives: 32, optimizer: 'row-adagrad', dropout: 0.1 },
    { model: 'distmult' },
    { model: 'simple', reciprocal: false },
    { model: 'quate' },
    { model: 'transe', loss: 'margin', margin: 2, negatives: 32, optimizer: 'adam', lr: 0.02 },
    { model: 'transe-l2' },
    { model: 'rotate', loss: 'self-adversarial', margin: 4, negatives: 32, optimizer: 'adam', lr: 0.05 },
  ])('finds held-out links with %j', async (settings) => {
    const { run } = await trainEmbeddings({ ...QUICK, ...settings, store, out: fresh() });
    expect((await evaluateRun({ run })).mrr).toBeGreaterThan(settings.model === 'distmult' ? 0.2 : 0.35);
  });

  it('does not find them once the training tails are scrambled', async () => {
    const scrambled = TRAIN.map(([head, relation], at) => [
      head,
      relation,
      TRAIN[(at * at + 7 * at) % TRAIN.length][2],
    ]);
    const { run } = await trainEmbeddings({
      ...QUICK,
      model: 'complex',
      store: await storeOf(scrambled),
      out: fresh(),
    });
    expect((await evaluateRun({ run })).mrr).toBeLessThan(0.15);
  });

  it('ends, after a kill and --resume, with the bytes of an unbroken run', async () => {
    const [unbroken, killed] = [fresh(), fresh()];
    const args = (out) => [
      'train',
      'rotate',
      '--store',
      store,
      '--out',
      out,
      ...'--dim 16 --negatives 20 --dropout 0.1 --batch-size 50 --steps 400 --checkpoint-every 7 --resume'.split(' '),
    ];
    expect(kgJson(args(unbroken))).toMatchObject({ steps: 400, resumedFromStep: 0, ranks: 1 });
    const child = spawn(process.execPath, [KG, ...args(killed)], { stdio: 'ignore' });
    const exited = once(child, 'exit');
    while (!existsSync(join(killed, 'checkpoint.safetensors')) && child.exitCode === null) await setTimeout(5);
    child.kill('SIGKILL');
    await exited;
    expect(kgJson(args(killed)).resumedFromStep).toBeGreaterThan(0);
    expect(
      readFileSync(join(killed, 'model.safetensors')).equals(readFileSync(join(unbroken, 'model.safetensors'))),
    ).toBe(true);
  });

  it('takes settings from --config, under the flags', () => {
    const config = scratchFile(
      'config.json',
      `\ufeff${JSON.stringify({ store, dim: 8, 'batch-size': 10, steps: 9, reciprocal: false })}`,
    );
    const result = kgJson(['train', 'complex', '--config', config, '--out', fresh(), '--steps', 3]);
    expect(result).toMatchObject({ steps: 3, examples: 30, settings: { dim: 8, reciprocal: false } });
  });

  it('takes a preset under the flags', async () => {
    const { settings } = await trainEmbeddings({
      model: 'complex',
      store,
      out: fresh(),
      preset: 'WN18RR',
      dim: 8,
      steps: 1,
    });
    expect(settings).toMatchObject({ dim: 8, n3: 0.1, batchSize: 250 });
    expect(settings.epochs).toBeUndefined();
  });

  it('warm-starts on a grown graph from the vectors that it had', async () => {
    const grown = await storeOf([['new', 'west', 'newer'], ...TRAIN]);
    const warm = await trainEmbeddings({ model: 'transe', store: grown, out: fresh(), warmStart: run, steps: 0 });
    const scores = async (run) => {
      const [{ candidates }] = await predictLinks({ run, queries: [{ relation: 'north', tail: cell(4, 4) }], top: 99 });
      return candidates.filter(({ id }) => id.startsWith('c'));
    };
    expect(await scores(warm.run)).toEqual(await scores(run));
  });

  it('refuses to warm-start from a run that was trained on the new test triples', async () => {
    const store = fresh();
    await importGraph({ store, paths: [tsv('train.tsv', TRAIN.slice(2)), tsv('test.tsv', TRAIN.slice(0, 2))] });
    await expect(trainEmbeddings({ model: 'transe', store, out: fresh(), warmStart: run })).rejects.toThrow(
      /trained on 2 of this store's test triples/,
    );
  });

  it('refuses a run that cannot fit before it writes anything', async () => {
    const out = fresh();
    await expect(trainEmbeddings({ model: 'complex', store, out, dim: 2e10 })).rejects.toMatchObject({
      code: 'KG_LIMIT',
    });
    expect(existsSync(out)).toBe(false);
  });
});

describe('a trained run', () => {
  it('ranks a file as it ranks the split, and states its protocol', async () => {
    const result = kgJson(['eval', run, '--store', store]);
    expect(result).toMatchObject({
      queries: 2 * TEST.length,
      candidates: SIDE ** 2,
      protocol: { filter: ['train', 'valid', 'test'], ties: 'mean rank' },
    });
    expect((await evaluateRun({ run, data: tsv('links.tsv', TEST) })).mrr).toBeCloseTo(result.mrr, 10);
  });

  it('is refused against a store that it does not match', async () => {
    await expect(evaluateRun({ run, store: await storeOf(TRAIN.slice(1)) })).rejects.toMatchObject({
      code: 'KG_MISMATCH',
    });
  });

  it('answers a file of queries in order, by id or name, as a spreadsheet saves it', () => {
    const queries = scratchFile(
      'queries.csv',
      `\ufeffHead;Relation;Tail\r\ncorner;north;?\r\n;;\r\n${cell(3, 3)};?;${cell(4, 3)}\r\n?;east;${cell(5, 5)}\r\n`,
    );
    const results = kgJson(['predict', run, '--queries', queries, '--top', 1, '--include-known']);
    expect(results.map(({ candidates: [{ id, known }] }) => [id, known])).toEqual([
      [cell(0, 1), true],
      ['east', true],
      [cell(4, 5), true],
    ]);
  });

  it('lists only new facts unless asked', async () => {
    const [{ candidates }] = await predictLinks({ run, queries: [{ head: 'Corner', relation: 'north' }], top: 999 });
    expect(candidates).toHaveLength(SIDE ** 2 - 1);
    expect(candidates.map(({ id }) => id)).not.toContain(cell(0, 1));
  });

  it('exports the same vectors in each format, and its nearest entity is the nearest of them', () => {
    const [npy, tensors, text] = ['v.npy', 'v.safetensors', 'v.txt'].map((name) => join(scratchFolder(), name));
    for (const out of [npy, tensors, text]) kgJson(['export', 'embeddings', run, '--out', out]);
    const [header, ...lines] = readFileSync(text, 'utf8')
      .trim()
      .split('\n')
      .map((line) => line.split(' '));
    const vectors = lines.map((fields) => fields.slice(1).map(Number));
    const bytes = Buffer.from(Float32Array.from(vectors.flat()).buffer);
    expect([header, new Set(lines.map(([word]) => word)).size]).toEqual([['81', '32'], 81]);
    expect(readFileSync(npy).toString('latin1', 10, 128)).toMatch(
      /^\{'descr': '<f4', 'fortran_order': False, 'shape': \(81, 32\), \} +\n$/,
    );
    expect(
      readFileSync(npy).subarray(128).equals(bytes) && readFileSync(tensors).subarray(-bytes.length).equals(bytes),
    ).toBe(true);

    const names = readFileSync(`${npy}.names.jsonl`, 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    const corner = vectors[names.findIndex(({ name }) => name === 'Corner')];
    const distances = vectors.map(
      (vector) => vector.reduce((sum, value, at) => sum + Math.abs(value - corner[at]), 0) || Infinity,
    );
    const [{ candidates }] = kgJson(['predict', run, '--nearest', 'Corner']);
    expect(candidates[0].id).toBe(names[distances.indexOf(Math.min(...distances))].id);
  });

  it.each([
    [
      () => ['predict', run, '--head', 'Cornre', '--relation', 'east'],
      1,
      /Unknown entity "Cornre". Did you mean "Corner"/,
    ],
    [() => ['predict', run, '--head', 'twin', '--relation', 'east'], 1, /fits 2 ids/],
    [
      () => [
        'predict',
        run,
        '--queries',
        tsv('q.tsv', [
          ['Corner', 'east', '?'],
          ['Corner', 'up', '?'],
        ]),
      ],
      1,
      /q.tsv:2: Unknown relation "up"/,
    ],
    [() => ['predict', run, '--head', 'Corner'], 2, /Give two of/],
    [() => ['eval', fresh()], 1, /There is no run at/],
    [() => ['train', 'transe', '--store', store, '--out', run], 1, /already holds a run/],
    [() => ['train', 'quate', '--store', store, '--out', fresh(), '--dim', 6], 2, /multiple of 4/],
  ])('gives one line for a slip (%#)', (args, status, message) => {
    const result = kg(args());
    expect(result.stderr).toMatch(message);
    expect([result.status, result.stderr.trim().split('\n').length, result.stdout]).toEqual([status, 1, '']);
  });
});

describeWithData('with no tuning flags, ComplEx', () => {
  it.each([
    ['umls', 0.92],
    ['codex/codex-s', 0.46],
  ])(
    'reaches on %s a test MRR of %d',
    (folder, target) => {
      const [store, out] = [fresh(), fresh()];
      kgJson(['import', dataPath(folder), '--store', store]);
      kgJson(['train', 'complex', '--store', store, '--out', out]);
      expect(kgJson(['eval', out]).mrr).toBeGreaterThanOrEqual(target);
    },
    600_000,
  );
});
