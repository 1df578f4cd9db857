import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { packagePath, Random } from 'keplm/core';
import { loadEncoder, Packer } from 'keplm/encoder';
import { hostTensor, withDevice } from 'keplm/engine';
import { kgJson, scratchFile, scratchFolder } from 'keplm/testing';
import { Run, train } from 'keplm/trainer';
import { initEncoder, pretrain } from '..';
import { Corpus, PASSAGE_CHARACTERS, passagesOf } from '../corpus';
import { mlmMethod } from './method';
import { holdOut, shuffled, slice } from './order';

const TINY_BERT = packagePath('packages/encoder/src/fixtures/tiny-bert');
const newRun = () => join(scratchFolder(), 'run');
const listOf = (texts) => ({ length: texts.length, get: (at) => texts[at] });
const all = (list) => slice(list, 0, Infinity);
const numbers = (length) => Array.from({ length }, (_, at) => at);

describe('a corpus', () => {
  it('is cut into passages that lose no character and split none', () => {
    const unit = fc.constantFrom('word ', 'End. ', '你好。', '𠮷', 'x');
    const property = fc.property(fc.array(fc.tuple(unit, fc.nat(700)), { maxLength: 6 }), (runs) => {
      const document = runs.map(([text, count]) => text.repeat(count)).join('');
      const passages = [...passagesOf(document)];
      expect(passages.join('').replaceAll(' ', '')).toBe(document.replaceAll(' ', ''));
      expect(passages.every((passage) => passage.length <= PASSAGE_CHARACTERS && passage.isWellFormed())).toBe(true);
    });
    fc.assert(property, { seed: 1, numRuns: 40 });
  });

  it('gives each passage by number, the same from a compressed file with a BOM, CRLF and blank lines', async () => {
    const lines = numbers(5000).map((at) => `第 ${at} 行`);
    const read = (corpus) => Corpus.use({ corpus }, {}, async (read) => [read.fingerprint, all(read).join()]);
    const plain = await read(scratchFile('plain.txt', lines.join('\n')));
    expect(plain[1]).toBe(lines.join());
    expect(await read(scratchFile('odd.txt.gz', gzipSync(`\ufeff${lines.join('\r\n \r\n')}`)))).toEqual(plain);
  });

  it('is shuffled into an order that holds each passage once', () => {
    const orderOf = (length, seed) => all(shuffled(listOf(numbers(length)), new Random(seed)));
    fc.assert(
      fc.property(fc.nat(300), fc.nat(), (length, seed) =>
        expect(orderOf(length, seed).sort((a, b) => a - b)).toEqual(numbers(length)),
      ),
      { seed: 1, numRuns: 30 },
    );
    // About half of the first hundred come from the corpus's second half.
    for (const seed of [1, 2])
      expect(
        Math.abs(
          orderOf(1000, seed)
            .slice(0, 100)
            .filter((at) => at >= 500).length - 50,
        ),
      ).toBeLessThan(15);
    expect(orderOf(50, 1)).not.toEqual(orderOf(50, 2));
  });

  it('holds out no text that training has a copy of', () => {
    const { training, valid } = holdOut(listOf(numbers(400).map((at) => `text ${at % 300}`)), new Random(0));
    expect(training.length).toBe(380);
    expect(valid.length).toBeGreaterThan(3);
    expect(all(training).filter((text) => all(valid).includes(text))).toEqual([]);
  });
});

it("follows the losses of PyTorch's dense AdamW for 20 steps, with accumulation, clipping, warm-up and decay", async () => {
  const { steps, settings } = JSON.parse(readFileSync(join(TINY_BERT, 'curve.json'), 'utf8'));
  const defaults = { ...settings, seed: 0, batchSize: 1, schedule: 'linear', validateEvery: 1, dropout: 0 };
  const run = await Run.plan({ out: newRun(), kind: 'mlm', fingerprint: '', defaults, given: {} });
  const encoder = await loadEncoder(TINY_BERT);
  // Each text is a pass of its own, where PyTorch had them all in one padded batch.
  const passOf = ({ ids, positions, labels }, _, texts) => {
    const packer = new Packer({ rows: 1, length: 16 });
    packer.add({ ids });
    const weights = Float32Array.from(positions, () => 1 / (texts.length * positions.length));
    const [at, hidden] = [positions, labels].map((values) => hostTensor(Int32Array.from(values)));
    return { inputs: packer.inputs(), positions: at, labels: hidden, weights: hostTensor(weights) };
  };
  await withDevice({ threads: 1 }, (device) => {
    const method = mlmMethod({ encoder, training: steps }, run, device);
    const epoch = () => steps.map(({ texts }) => ({ examples: 1, build: () => texts.map(passOf) }));
    return train({ ...method, epoch, validation: undefined }, run, device, { checkpointEvery: 1 });
  });
  const losses = readFileSync(run.path('log'), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line).losses.mlm);
  const gap = Math.max(...steps.map(({ loss }, step) => Math.abs(loss - losses[step])));
  expect(gap).toBeLessThan(1e-5);
});

describe('pretraining', () => {
  const encoder = join(scratchFolder(), 'encoder');
  const words = 'red green blue black white brown gold pink'.split(' ');
  const fileOf = (wordAt) =>
    scratchFile(
      'corpus.txt',
      numbers(200)
        .map((line) =>
          numbers(4 + (line % 25))
            .map(() => wordAt(line))
            .join(' '),
        )
        .join('\n'),
    );
  const corpus = fileOf((line) => words[line % 8]);
  const common = { method: 'mlm', encoder, corpus, threads: 1, maxLength: 16, batchTokens: 64, batchSize: 8 };
  beforeAll(() => initEncoder({ corpus, out: encoder, layers: 1, hidden: 32 }));

  it('learns to fill a gap from its context, and cannot where the context says nothing', async () => {
    const random = new Random(0);
    const lossOn = async (corpus) =>
      (await pretrain({ ...common, corpus, out: newRun(), epochs: 12, lr: 0.005, batchTokens: 192 })).validation.loss;
    // A guess among eight words costs ln 8 = 2.08, and a tenth of the picks are left in view.
    expect(await lossOn(corpus)).toBeLessThan(0.7);
    expect(await lossOn(fileOf(() => words[random.below(8)]))).toBeGreaterThan(1.6);
  });

  it('ends the same after an interruption in its second epoch, and will not resume on other text', async () => {
    const options = { ...common, batchSize: 50, steps: 8, wholeWord: true };
    const [whole, broken] = [newRun(), newRun()];
    await pretrain({ ...options, out: whole });
    const stop = new AbortController();
    const task = (label) => ({ update: (share) => label === 'Training' && share > 0.7 && stop.abort(), finish() {} });
    await expect(
      pretrain({ ...options, out: broken, signal: stop.signal, reporter: { message() {}, task } }),
    ).rejects.toThrow('stopped at step 6');
    await expect(pretrain({ ...options, out: broken, resume: true, valid: corpus })).rejects.toThrow('other data');
    expect(await pretrain({ ...options, out: broken, resume: true })).toMatchObject({
      resumedFromStep: 6,
      bestStep: 8,
    });
    const [first, second] = [whole, broken].map((run) => readFileSync(join(run, 'encoder/model.safetensors')));
    expect(first.equals(second)).toBe(true);
  });

  it('runs from the command line, validating on --valid', () => {
    const valid = scratchFile('valid.txt', 'red red\nblue blue\n');
    const flags = ['--encoder', encoder, '--corpus', corpus, '--valid', valid, '--whole-word', '--steps', 1];
    expect(kgJson(['pretrain', 'mlm', ...flags, '--out', newRun()])).toMatchObject({
      passages: { train: 200, valid: 2 },
      settings: { wholeWord: true },
      validation: { loss: expect.any(Number) },
    });
  });

  it.each([
    [{ corpus: undefined }, 'Give --corpus or --store'],
    [{ corpus: scratchFile('one.txt', 'red') }, 'too short to hold any out'],
  ])('refuses %j', (options, message) =>
    expect(pretrain({ ...common, out: newRun(), ...options })).rejects.toThrow(message),
  );
});
