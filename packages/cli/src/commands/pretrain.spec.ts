import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expectClose, kg, kgJson, scratchFile, scratchFolder } from 'keplm/testing';
import { embedTexts, evaluateRun, importGraph, pretrain } from 'keplm/workflows';

const folder = scratchFolder();
const [store, encoder, run] = ['store', 'encoder', 'run'].map((name) => join(folder, name));
const common = { method: 'kepler', store, encoder, threads: 1, maxLength: 16, batchTokens: 64 };
const newRun = () => join(scratchFolder(), 'run');
const bytesOf = (...path) => readFileSync(join(...path)).toString('base64');

beforeAll(async () => {
  const links = Array.from({ length: 60 }, (_, at) => `n${at % 20}\tr${at % 3}\tn${(7 * at + 1 + (at >> 4)) % 20}\n`);
  const texts = Array.from({ length: 18 }, (_, at) => `n${at}\tthe number ${at} is ${at % 2 ? 'odd' : 'even'}\n`);
  await importGraph({
    paths: [scratchFile('train.tsv', links.join(''))],
    text: [scratchFile('text.tsv', texts.join(''))],
    store,
  });
  const { stdout } = kg(['init-encoder', '--json', '--store', store, '--out', encoder, '--layers', 1, '--hidden', 16]);
  expect(stdout).toMatch(/^{.*"layers":1,"hidden":16,.*}\n$/);
});

it('pretrains from a new encoder, and the run then ranks, predicts and embeds', async () => {
  const { stdout, stderr } = kg([
    'pretrain',
    'kepler',
    '--json',
    '--store',
    store,
    '--encoder',
    encoder,
    '--out',
    run,
    '--steps',
    4,
    '--batch-size',
    8,
  ]);
  const result = JSON.parse(stdout);
  expect(stderr).toContain('no masked-LM head');
  expect(result).toMatchObject({
    steps: 4,
    examples: 32,
    texts: { description: 18, name: 0, id: 2 },
    encoder: join(run, 'encoder'),
  });
  expect(await evaluateRun({ run, store, split: 'valid' })).toMatchObject({ ...result.validation, candidates: 20 });
  const [{ candidates }] = kgJson(['predict', run, '--head', 'n1', '--relation', 'r0', '--top', 3]);
  expect(candidates).toHaveLength(3);

  const texts = ['the number 3 is odd', '', 'even'];
  const printed = kgJson([
    'embed',
    '--encoder',
    run,
    '--texts',
    scratchFile('texts.txt', `\ufeff${texts.join('\r\n')}`),
    '--pool',
    'cls',
  ]);
  const vectors = await embedTexts({ encoder: result.encoder, texts, pool: 'cls' });
  expect(printed).toHaveLength(3);
  vectors.forEach((vector, line) => expectClose(printed[line], vector, 1e-6));
  expect((await embedTexts({ encoder, texts, pool: 'cls' }))[0]).not.toEqual(vectors[0]);
});

it('ends the same after an interruption as without one, and will not resume on other text', async () => {
  const options = {
    ...common,
    steps: 8,
    dropout: 0.1,
    corpus: scratchFile('corpus.txt', 'the number is odd\n\nthe number is even\n'),
  };
  const [whole, broken] = [newRun(), newRun()];
  await pretrain({ ...options, out: whole });
  const stop = new AbortController();
  const task = (label) => ({ update: (share) => label === 'Training' && share > 0.3 && stop.abort(), finish() {} });
  await expect(
    pretrain({ ...options, out: broken, signal: stop.signal, reporter: { message() {}, task } }),
  ).rejects.toThrow('stopped at step 3');
  await expect(evaluateRun({ run: broken, split: 'valid' })).rejects.toThrow('--resume');
  await expect(pretrain({ ...options, out: broken, resume: true, corpus: undefined })).rejects.toMatchObject({
    code: 'KG_MISMATCH',
  });
  expect(await pretrain({ ...options, out: broken, resume: true })).toMatchObject({ resumedFromStep: 3, steps: 8 });
  for (const file of ['encoder/model.safetensors', 'cache/entities.f32'])
    expect(bytesOf(broken, file)).toBe(bytesOf(whole, file));
});

it('keeps the encoder and the vectors of the best step, not of the last', async () => {
  const out = newRun();
  const { bestStep, validation } = await pretrain({
    ...common,
    out,
    steps: 12,
    lr: 0.05,
    schedule: 'constant',
    warmup: 0,
    validateEvery: 0.1,
  });
  expect(bestStep).toBeLessThan(12);
  expect(await evaluateRun({ run: out, split: 'valid' })).toMatchObject(validation);
  const short = newRun();
  await pretrain({ ...common, out: short, steps: bestStep, lr: 0.05, schedule: 'constant', warmup: 0 });
  expect(bytesOf(out, 'encoder/model.safetensors')).toBe(bytesOf(short, 'encoder/model.safetensors'));
});

it.each([
  [{ method: 'bert' }, 'There is no pretraining method "bert"'],
  [{ store: undefined }, 'Give --store'],
  [{ maxLength: 600 }, 'Give a --max-length from 3 to 512'],
  [{ corpus: scratchFile('blank.txt', '\n \n') }, 'holds no text'],
  [{ encoder: store }, 'has no config.json'],
])('refuses %j', (options, message) =>
  expect(pretrain({ ...common, out: newRun(), ...options })).rejects.toThrow(message),
);

it('never writes a new encoder over other files', () => {
  const out = scratchFolder();
  writeFileSync(join(out, 'config.json'), '{}');
  expect(kg(['init-encoder', '--store', store, '--out', out])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('is not empty'),
  });
});
