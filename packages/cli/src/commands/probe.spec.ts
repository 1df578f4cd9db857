import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { packagePath } from 'keplm/core';
import { dataPath, describeWithData, kg, kgJson, scratchFile, scratchFolder } from 'keplm/testing';
import { initEncoder, pretrain, probeEncoder } from 'keplm/workflows';

function lamaOf(files) {
  const folder = scratchFolder();
  for (const [name, records] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), `\ufeff${records.map((record) => JSON.stringify(record)).join('\r\n\r\n')}`);
  }
  return folder;
}

const fact = (sub_label, obj_label, more = {}) => ({ sub_label, obj_label, ...more });
const data = lamaOf({
  'relations.jsonl': [{ relation: 'P1', template: '[Y] feeds [X] .' }],
  'TREx/P1.jsonl': [
    fact('ann', 'rome'),
    fact('ann', 'rome'),
    fact('bob', 'oslo'),
    fact('bob', 'rome'),
    fact('ann', 'rome oslo'),
    fact('ann', '你'),
  ],
  'Google_RE/place_of_death_test.jsonl': [fact('ann', 'rome', { judgments: [{ judgment: 'no' }] })],
  'Squad/test.jsonl': [fact('Squad', 'bob', { masked_sentences: ['oslo feeds [MASK] .'] })],
});

const [blank, taught] = ['blank', 'taught'].map((name) => join(scratchFolder(), name));
const corpus = scratchFile('corpus.txt', 'rome feeds ann .\noslo feeds bob .\n'.repeat(40));
const teach = (out, steps) =>
  pretrain({
    method: 'mlm',
    encoder: blank,
    corpus,
    out,
    steps,
    lr: 0.002,
    dropout: 0,
    maxLength: 8,
    batchTokens: 256,
    validateEvery: 100,
    threads: 1,
  });
beforeAll(() => initEncoder({ corpus, out: blank, layers: 1, hidden: 64 }));

it('scores the facts that an encoder was taught, by relation and by corpus', async () => {
  await teach(taught, 300);
  const { corpora, relations, p1 } = kgJson(['probe', '--encoder', taught, '--data', data, '--guesses']);
  expect(relations.at(-1).guesses).toEqual([
    { sentence: '[MASK] feeds ann .', answer: 'rome', token: 'rome', correct: true },
    { sentence: '[MASK] feeds bob .', answer: 'oslo', token: 'oslo', correct: true },
    { sentence: '[MASK] feeds bob .', answer: 'rome', token: 'oslo', correct: false },
  ]);
  expect(corpora).toEqual([
    { corpus: 'Google_RE', facts: 0, skipped: 0 },
    { corpus: 'Squad', facts: 1, skipped: 0, p1: 1 },
    { corpus: 'TREx', facts: 3, skipped: 2, p1: 2 / 3 },
  ]);
  expect(p1).toBeCloseTo(5 / 6);
  expect(kg(['probe', '--encoder', taught, '--data', data, '--limit', 1]).stdout).toMatch(/TREx +mean +1 +0 +1\n/);
});

it('does not give the answer away in a second gap', async () => {
  const twice = lamaOf({ 'Squad/test.jsonl': [fact('', 'rome', { masked_sentences: ['[MASK] feeds [MASK] .'] })] });
  const { relations } = await probeEncoder({ encoder: taught, data: twice, guesses: true });
  expect(relations[0].guesses[0].sentence).toBe('[MASK] feeds [MASK] .');
});

it("starts from the encoder's own guesses with an adapter, and learns others through it", async () => {
  const [untrained, out] = ['untrained', 'fitted'].map((name) => join(scratchFolder(), name));
  await pretrain({ method: 'k-adapter', encoder: taught, control: 'untrained', adapterDepth: 1, out: untrained });
  const swapped = scratchFile('swapped.txt', 'oslo feeds ann .\nrome feeds bob .\n'.repeat(16));
  async function guessed(steps) {
    const options = { encoder: taught, data, adapters: [untrained], corpus: swapped, out, guesses: true, threads: 1 };
    const { relations } = await probeEncoder({ ...options, steps });
    return relations.at(-1).guesses.map(({ token }) => token);
  }
  expect(await guessed(0)).toEqual(['rome', 'oslo', 'oslo']);
  expect(await guessed(150)).toEqual(['oslo', 'rome', 'rome']);
});

it('refuses an encoder with no masked-LM head, or with one that never had an update', async () => {
  const untaught = join(scratchFolder(), 'run');
  await teach(untaught, 0);
  for (const encoder of [blank, untaught])
    await expect(probeEncoder({ encoder, data })).rejects.toThrow('no trained masked-LM head');
});

it.each([
  [{}, 'There are no LAMA facts'],
  [{ 'TREx/P2.jsonl': [fact('ann', 'rome')] }, 'P2.jsonl:1: this fact has no [MASK]'],
  [{ 'Squad/test.jsonl': [{}] }, 'test.jsonl:1: this record has no obj_label'],
])('refuses the folder %j', (files, message) =>
  expect(probeEncoder({ encoder: blank, data: lamaOf(files) })).rejects.toThrow(message),
);

(process.env.KG_PYTHON ? describeWithData : describe.skip)('beside Python transformers', () => {
  it('makes the same guesses with bert-base-cased, on the first ten facts of each relation', () => {
    const model = 'google-bert/bert-base-cased';
    const result = kgJson(['probe', '--encoder', model, '--data', dataPath('lama'), '--limit', 10, '--guesses']);
    const guesses = result.relations.flatMap(({ guesses }) => guesses);
    const input = JSON.stringify(guesses.map(({ sentence }) => sentence));
    const expected = JSON.parse(
      execFileSync(process.env.KG_PYTHON, [packagePath('tools/reference/cloze.py'), model], { input, stdio: 'pipe' }),
    );
    expect(guesses.length).toBeGreaterThan(100);
    expect(guesses.map(({ token, correct }) => [token, correct])).toEqual(
      expected.map((token, at) => [token, token === guesses[at].answer]),
    );
  }, 600_000);
});
