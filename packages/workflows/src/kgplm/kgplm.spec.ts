import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Random } from 'keplm/core';
import { Encoder, saveEncoder, wordPieceTokenizer } from 'keplm/encoder';
import { scratchFile, scratchFolder } from 'keplm/testing';
import { evaluateTask, finetune, importGraph, predictTask, pretrain, probeEncoder } from '..';

const newPath = () => join(scratchFolder(), 'new');
const FACTS = Object.entries({ Ann: 'Rome', Bob: 'Oslo', Cyd: 'Lima', Dan: 'Bonn' });
const lines = FACTS.map(([person, city]) => `${person} in ${city}`);
const [encoder, store] = [newPath(), newPath()];
const corpus = scratchFile('text.txt', `${lines.join('\n')}\n`.repeat(16));
const small = { method: 'kgplm', encoder, corpus, valid: corpus, store, maxLength: 10, threads: 1, validateEvery: 999 };
const tensorsOf = (folder) => readFileSync(join(folder, 'model.safetensors'));

beforeAll(async () => {
  const tokenizer = wordPieceTokenizer(lines.join(' ').toLowerCase().split(' '));
  const sizes = {
    hidden_size: 32,
    intermediate_size: 32,
    num_hidden_layers: 1,
    num_attention_heads: 2,
    max_position_embeddings: 16,
  };
  const made = Encoder.create(tokenizer, sizes, new Random(1));
  made.ensureMaskedLmHead(new Random(2), { message() {} });
  await saveEncoder(made, encoder);
  // Only the cities are linked. Were the people too, "Ann in Oslo" would not show which of its names is the false one.
  await importGraph({
    paths: [scratchFile('facts.tsv', FACTS.map(([, city]) => `${city}\tis\tcity`).join('\n'))],
    store,
  });
});

describe('KgPLM on a toy set of facts', () => {
  const learning = { ...small, dropout: 0, steps: 200, lr: 2e-3 };
  let trained;
  beforeAll(async () => (trained = await pretrain({ ...learning, out: newPath() })));

  it('scores a false city above the true one, which completion alone does not teach', async () => {
    const control = await pretrain({ ...learning, detectionWeight: 0, out: newPath() });
    expect(trained.validation).toMatchObject({ completionAccuracy: 1, completionChance: 1 / 4, detectionAccuracy: 1 });
    expect(trained.validation.detectionLoss).toBeLessThan(Math.LN2 / 2);
    expect(control.validation.completionAccuracy).toBe(1);
    expect(control.validation.detectionLoss).toBeGreaterThan(0.9 * Math.LN2);
  });

  it('completes each cloze with the true object', async () => {
    const data = scratchFolder();
    mkdirSync(join(data, 'TREx'));
    writeFileSync(join(data, 'relations.jsonl'), '{"relation": "P1", "template": "[X] in [Y]"}');
    writeFileSync(
      join(data, 'TREx/P1.jsonl'),
      FACTS.map(([sub_label, obj_label]) => JSON.stringify({ sub_label, obj_label })).join('\n'),
    );
    expect((await probeEncoder({ encoder: trained.run, data, threads: 1 })).relations).toMatchObject([
      { facts: 4, p1: 1 },
    ]);
  });

  it('goes on to fine-tuning, evaluation and prediction', async () => {
    const data = scratchFile(
      'task.tsv',
      `text\tlabel\n${lines.map((line, at) => `${line}\t${'ab'[at % 2]}`).join('\n')}`,
    );
    const task = {
      task: 'classify',
      encoder: trained.run,
      train: data,
      valid: data,
      steps: 15,
      lr: 3e-3,
      validateEvery: 99,
    };
    const { run } = await finetune({ ...task, threads: 1, out: newPath() });
    expect((await evaluateTask({ run, data, threads: 1 })).metrics.accuracy).toBe(1);
    expect((await predictTask({ run, data, threads: 1 })).predictions.map(({ prediction }) => prediction)).toEqual([
      ...'abab',
    ]);
  });
});

it.each(['two-tower', 'pipeline'])('resumes the %s scheme to the same bits', async (scheme) => {
  const options = { ...small, scheme, steps: 3, out: newPath() };
  const whole = await pretrain({ ...options, out: newPath() });
  const stop = new AbortController();
  const task = (label) => ({ update: () => label === 'Training' && stop.abort(), finish() {} });
  await expect(pretrain({ ...options, signal: stop.signal, reporter: { message() {}, task } })).rejects.toThrow(
    /step 1 /,
  );
  const resumed = await pretrain({ ...small, out: options.out, resume: true });
  expect(resumed).toMatchObject({ resumedFromStep: 1, validation: whole.validation });
  expect(tensorsOf(resumed.run).equals(tensorsOf(whole.run))).toBe(true);
});

it('refuses text without mentions, and an unknown scheme, before it writes', async () => {
  const out = newPath();
  await expect(pretrain({ ...small, store: undefined, out })).rejects.toThrow(/text.txt: .* no mention/);
  await expect(pretrain({ ...small, scheme: 'tower', out })).rejects.toThrow(/two-tower or pipeline/);
  expect(existsSync(out)).toBe(false);
});
