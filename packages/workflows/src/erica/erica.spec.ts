import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Random } from 'keplm/core';
import { Encoder, saveEncoder, wordPieceTokenizer } from 'keplm/encoder';
import { scratchFile, scratchFolder } from 'keplm/testing';
import { importGraph, pretrain } from '..';

const numbers = (length) => Array.from({ length }, (_, at) => at);
const newPath = () => join(scratchFolder(), 'new');
const random = new Random(1);
// A person's fact is about the city, or about the firm, as their title says. Only the graph tells which title means which.
const people = numbers(160).map((at) => {
  const [city, firm, lives] = [`C${random.below(3)}`, `F${random.below(3)}`, at % 2];
  const others = random.shuffle([city, firm, `D${random.below(3)}`]).join(' and ');
  const line = `${lives ? 'Mr' : 'Dr'} P${at} knows ${others}`;
  return { line, fact: lives ? `P${at}\tlives\t${city}` : `P${at}\tworks\t${firm}` };
});
const dogs = numbers(3).map((at) => `D${at}\tis\tAnimal`);
const [encoder, store] = [newPath(), newPath()];
const lines = people.map(({ line }) => line);
const [corpus, valid] = [lines.slice(32), lines.slice(0, 32)].map((part) => scratchFile('text.txt', part.join('\n')));
const small = { method: 'erica', encoder, maxLength: 32, threads: 1, dropout: 0, validateEvery: 99 };
const tensorsOf = (folder) => readFileSync(join(folder, 'model.safetensors'));
const namesIn = (bytes) => Object.keys(JSON.parse(bytes.toString('utf8', 8, 8 + bytes.readUInt32LE())));

beforeAll(async () => {
  const words = [...lines, 'lives works'].join(' ').toLowerCase().split(' ');
  const tokenizer = wordPieceTokenizer(words.filter((word) => !/^p\d/.test(word)));
  const sizes = { hidden_size: 32, intermediate_size: 32, num_hidden_layers: 1, num_attention_heads: 2 };
  const made = Encoder.create(tokenizer, sizes, new Random(1));
  made.ensureMaskedLmHead(new Random(2), { message() {} });
  await saveEncoder(made, encoder);
  const facts = [...people.map(({ fact }) => fact), ...dogs];
  await importGraph({ paths: [scratchFile('facts.tsv', facts.join('\n'))], store });
});

describe('ERICA from plain text and a store', () => {
  it('learns both objectives on held-out lines, which shuffled labels do not teach, and adds no tensor', async () => {
    const options = { ...small, corpus, valid, store, steps: 100, lr: 5e-3 };
    const real = await pretrain({ ...options, out: newPath() });
    const control = await pretrain({ ...options, out: newPath(), shuffleLabels: true });
    // Every person is the same unknown word, so nothing can be learnt by heart. Each has three entities to choose from.
    expect(real.validation).toMatchObject({ entityContests: 32, entityChance: expect.closeTo(1 / 3) });
    expect(real.validation.entityAccuracy).toBeGreaterThan(0.9);
    expect(control.validation.entityAccuracy).toBeLessThan(0.6);
    expect(real.validation.relationChance).toBeLessThan(0.02);
    expect(real.validation.relationAccuracy).toBeGreaterThan(0.7);
    expect(control.validation.relationAccuracy).toBeLessThan(0.35);
    expect(namesIn(tensorsOf(real.encoder))).toEqual(namesIn(tensorsOf(encoder)));
  });

  it('resumes to the same bits', async () => {
    const options = { ...small, corpus, store, steps: 3, dropout: 0.1, out: newPath() };
    const whole = await pretrain({ ...options, out: newPath() });
    const stop = new AbortController();
    const task = (label) => ({ update: () => label === 'Training' && stop.abort(), finish() {} });
    await expect(pretrain({ ...options, signal: stop.signal, reporter: { message() {}, task } })).rejects.toThrow(
      /step 1 /,
    );
    const { method, out, threads } = options;
    const resumed = await pretrain({ method, encoder, corpus, store, out, threads, resume: true });
    expect(resumed.resumedFromStep).toBe(1);
    expect(tensorsOf(resumed.encoder).equals(tensorsOf(whole.encoder))).toBe(true);
  });

  it('refuses a run that would be masked LM alone, or would exclude nothing, before it writes', async () => {
    const out = newPath();
    await expect(pretrain({ ...small, corpus, out })).rejects.toThrow(/no document holds/);
    await expect(pretrain({ ...small, corpus, store, out, maxEntities: 3 })).rejects.toThrow(/no document holds/);
    await expect(pretrain({ ...small, corpus, store, out, exclude: [valid] })).rejects.toThrow(/marks no entity/);
    const lone = scratchFile('lone.txt', people[0].fact.replaceAll('\t', ' '));
    await expect(pretrain({ ...small, corpus: lone, valid, store, out })).rejects.toThrow(/a third entity/);
    expect(existsSync(out)).toBe(false);
  });
});
