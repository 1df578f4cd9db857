import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { silentReporter } from 'keplm/core';
import { defaultSettings, findModel, partitionsWithin, trainingMemory } from 'keplm/embeddings';
import { scratchFile, scratchFolder } from 'keplm/testing';
import { evaluateRun, exportEmbeddings, importGraph, trainEmbeddings } from './index';

const ENTITIES = 301;
const store = join(scratchFolder(), 'store');
const settings = { model: 'complex', store, dim: 16, negatives: 32, partitions: 4, epochs: 6, threads: 1 };
const train = (options) => trainEmbeddings({ ...settings, validateEvery: 3, out: scratchFolder(), ...options });
let trained;

beforeAll(async () => {
  // Cliques of seven.
  const lines = Array.from({ length: 7 * ENTITIES }, (_, at) => {
    const head = Math.floor(at / 7);
    return `e${head}\tknows\te${head - (head % 7) + (at % 7)}\n`;
  });
  await importGraph({ paths: [scratchFile('links.tsv', lines.join(''))], store });
  trained = await train();
});

it('learns in partitions, and leaves a model that ranks the same when it is read whole', async () => {
  const { run, examples, validation } = trained;
  expect(examples).toBe(6 * 2 * (7 * ENTITIES - validation.queries / 2));
  expect(validation.mrr).toBeGreaterThan(0.9);
  expect(existsSync(join(run, 'partitions'))).toBe(false);
  const fromFile = await evaluateRun({ run, split: 'valid', threads: 1 });
  expect(fromFile.mrr).toBe(validation.mrr);
  expect(await exportEmbeddings({ run, out: join(scratchFolder(), 'all.npy') })).toMatchObject({ vectors: ENTITIES });

  const manifest = JSON.parse(readFileSync(join(run, 'run.json'), 'utf8'));
  delete manifest.settings.partitions;
  writeFileSync(join(run, 'run.json'), JSON.stringify(manifest));
  expect(await evaluateRun({ run, split: 'valid', threads: 1 })).toEqual(fromFile);
});

it('resumes within a bucket to the same bits', async () => {
  const [out, stop] = [scratchFolder(), new AbortController()];
  let steps = 0;
  const reporter = { ...silentReporter, task: () => ({ update: () => ++steps === 15 && stop.abort(), finish() {} }) };
  await expect(train({ out, reporter, signal: stop.signal })).rejects.toThrow('stopped at step 15 ');
  await train({ out, resume: true });
  const [resumed, whole] = [out, trained.run].map((run) => readFileSync(join(run, 'model.safetensors')));
  expect(resumed.equals(whole)).toBe(true);
});

it('takes the fewest partitions that fit a budget, and refuses one that none fit', () => {
  const size = { entities: 5e6, relations: 800, triples: 2e7 };
  const large = { ...defaultSettings(findModel('complex'), size), dim: 1024 };
  const need = (partitions) => Object.values(trainingMemory({ ...large, partitions }, size)).reduce((a, b) => a + b);
  const fewest = partitionsWithin(4e9, large, size);
  expect([need(fewest) <= 4e9, need(fewest - 2) <= 4e9]).toEqual([true, false]);
  expect(partitionsWithin(1e11, large, size)).toBeUndefined();
  expect(() => partitionsWithin(5e8, large, size)).toThrow('Raise --max-memory');
});
