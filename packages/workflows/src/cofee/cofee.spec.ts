import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Random } from 'keplm/core';
import { Encoder, saveEncoder, wordPieceTokenizer } from 'keplm/encoder';
import { scratchFile, scratchFolder } from 'keplm/testing';
import { evaluateTask, finetune, importGraph, predictTask, pretrain } from '..';

const newPath = () => join(scratchFolder(), 'new');
const numbers = (length) => Array.from({ length }, (_, at) => at);
const random = new Random(1);
const FILLERS = ['we', 'saw', 'then', 'near'];
const filler = () => numbers(1 + random.below(2)).map(() => FILLERS[random.below(4)]);
// Names differ by an accent, which a gazetteer sees and the tokenizer drops. So no list can be learnt by heart.
const namesOf = (stem) => numbers(4).map((at) => stem + String.fromCharCode(0x300 + at));
const [PEOPLE, PLACES] = [namesOf('Ann'), namesOf('Rome')];
const tagOf = (word) => (PEOPLE.includes(word) ? 'B-PER' : PLACES.includes(word) ? 'B-LOC' : 'O');
// Each sentence comes with each of the names.
const rows = numbers(20).flatMap(() => {
  const [first, second] = random.shuffle([PEOPLE, PLACES]);
  const [before, between] = [filler(), filler()];
  return numbers(4).map((at) => [...before, first[at], ...between, second[at]]);
});
const fileOf = (lines) => scratchFile('lines.txt', lines.join('\n'));
const marked = (words) => words.map((word) => (tagOf(word) === 'O' ? word : `[ENT]${word}[ENT]`)).join(' ');
const [corpus, valid] = [rows.slice(16), rows.slice(0, 16)].map((part) => fileOf(part.map(marked)));
const gazetteer = [`PER=${fileOf(PEOPLE)}`, `LOC=${fileOf(PLACES)}`];
const gold = scratchFile(
  'gold.jsonl',
  rows
    .slice(0, 16)
    .map((tokens) => JSON.stringify({ tokens, tags: tokens.map(tagOf) }))
    .join('\n'),
);

const encoder = newPath();
const quick = { encoder, threads: 1, dropout: 0, maxLength: 16, validateEvery: 999, lr: 0.005, batchSize: 8 };
const small = {
  ...quick,
  method: 'cofee',
  corpus,
  valid,
  gazetteer,
  maxLength: 32,
  batchTokens: 192,
  roundSteps: 1,
  clusters: 2,
};
const tagging = { ...quick, task: 'tag', head: 'mrc', train: gold, valid: gold };
const bytesOf = (run, file) => readFileSync(join(run, file));
/** Against the true tags, with no step of fine-tuning. */
const untuned = async (run) => (await finetune({ ...tagging, encoder: run, steps: 0, out: newPath() })).validation;

beforeAll(async () => {
  const tokenizer = wordPieceTokenizer([...FILLERS, 'ann', 'rome', 'person', 'location', 'all', 'entities']);
  const sizes = { hidden_size: 32, intermediate_size: 32, num_hidden_layers: 1, num_attention_heads: 2 };
  const made = Encoder.create(tokenizer, sizes, random);
  // From BERT's small first weights, it takes long to learn to heed the query.
  for (const parameter of made.bert.layers[0].parameters)
    if (parameter.shape.length > 1) parameter.fillNormal(random, 0.15);
  await saveEncoder(made, encoder);
});

describe('CoFEE', () => {
  // One type, whose gazetteer lacks three people in four.
  const partial = { ...small, gazetteer: [`PER=${fileOf([PEOPLE[0], ...PLACES])}`], steps: 90, lr: 0.002, rounds: 2 };

  it("learns each stage's objective, and leaves a head that tags with no fine-tuning", async () => {
    const options = { ...small, steps: 180, rounds: 1, clusters: 4, clusterWeight: 0.1 };
    const { run, validation, types } = await pretrain({ ...options, out: newPath() });
    expect(types).toEqual([
      { name: 'PER', query: 'person', mentions: 64 },
      { name: 'LOC', query: 'location', mentions: 64 },
    ]);
    expect(validation).toMatchObject({ anchorF1: 1, typeF1: 1, typeAccuracy: 1, typeChance: 0.5 });
    expect(validation.clusterAccuracy).toBeGreaterThan(validation.clusterChance + 0.2);
    expect([(await untuned(run)).f1, (await untuned(encoder)).f1]).toEqual([1, 0]);
  });

  it('finds the names that a gazetteer lacks, but not without self-picking, nor the clusters without their loss', async () => {
    const picked = await pretrain({ ...partial, out: newPath() });
    const control = await pretrain({ ...partial, rounds: 1, clusterWeight: 0, out: newPath() });
    // The held-out gazetteer labels are 20 of the 32 names, and 16 of those are places.
    expect(picked.validation.typeF1).toBeCloseTo((2 * 20) / (20 + 32));
    expect(control.validation.typeF1).toBeCloseTo((2 * 16) / (20 + 16));
    expect(control.validation.clusterAccuracy).toBeLessThanOrEqual(control.validation.clusterChance);
  });

  it('resumes to the same bits in every stage, from self-picked labels and from clusters', async () => {
    const options = { ...small, corpus: valid, steps: 12, dropout: 0.1, pickThreshold: 0.05 };
    const whole = await pretrain({ ...options, out: newPath() });
    expect(whole.rounds).toEqual({ anchors: 1, types: 2, clusters: 2 });
    const out = newPath();
    const stops = [
      ['Training', 2],
      ['Self-picking', 0],
      ['Training', 1],
      ['Clustering', 0],
      ['Training', 1],
    ];
    const steps = [];
    for (const [label, updates] of stops) {
      const stop = new AbortController();
      let seen = 0;
      const task = (name) => {
        if (name === label && updates === 0) stop.abort();
        return { update: () => name === label && ++seen === updates && stop.abort(), finish() {} };
      };
      const job = pretrain({ ...options, out, resume: true, signal: stop.signal, reporter: { message() {}, task } });
      steps.push(await job.catch(({ message }) => Number(message.match(/stopped at step (\d+)/)[1])));
    }
    expect(steps).toEqual([2, 6, 7, 8, 9]);
    const resumed = await pretrain({ ...options, out, resume: true });
    expect([resumed.validation, resumed.rounds]).toEqual([whole.validation, whole.rounds]);
    for (const file of ['model.safetensors', 'encoder/mrc_head.safetensors'])
      expect(bytesOf(out, file).equals(bytesOf(whole.run, file))).toBe(true);
    await expect(pretrain({ ...options, out, resume: true, gazetteer: partial.gazetteer })).rejects.toThrow(
      /other data/,
    );
  });

  it('links plain text to a store, and takes the types that cover the most mentions, by their names', async () => {
    const records = [
      { id: 'ann', name: 'Ann', types: ['Q5', 'poet'] },
      { id: 'rome', name: 'Rome', types: ['city'] },
      { id: 'Q5', name: 'human' },
      { head: 'ann', relation: 'born', tail: 'rome' },
    ];
    const store = newPath();
    await importGraph({
      paths: [scratchFile('graph.jsonl', records.map((each) => JSON.stringify(each)).join('\n'))],
      store,
    });
    const corpus = fileOf(['we saw Ann near Rome', 'then we saw Ann', 'we saw']);
    const { types, windows } = await pretrain({
      ...small,
      gazetteer: undefined,
      corpus,
      valid: corpus,
      store,
      steps: 0,
      out: newPath(),
    });
    expect(windows.train).toBe(2);
    expect(types).toEqual([
      { name: 'Q5', query: 'human', mentions: 2 },
      { name: 'city', query: 'city', mentions: 1 },
    ]);
  });

  it('reads a gazetteer as people save it, and gives a name the type of the first that holds it', async () => {
    const saved = scratchFile('people.txt', `\ufeffname\r\n\r\n ${PEOPLE[0].toUpperCase()} \t12\r\n${PLACES[0]}\r\n`);
    const { types } = await pretrain({ ...small, gazetteer: [`PER=${saved}`, gazetteer[1]], steps: 0, out: newPath() });
    expect(types.map(({ mentions }) => mentions)).toEqual([32, 48]);
  });

  it.each([
    [{ gazetteer: undefined }, /No mention's entity has a type.*--gazetteer TYPE=FILE/],
    [{ gazetteer: ['people.txt'] }, /--gazetteer TYPE=FILE/],
    [{ gazetteer: [...gazetteer, `ORG=${fileOf(['Acme'])}`] }, /lines.txt: it gives no mention .* ORG/],
    [{ query: ['PERS=people'] }, /Did you mean "PER"/],
    [{ patience: 2 }, /leave out a stage/],
  ])('refuses bad input (%#)', async (options, message) => {
    await expect(pretrain({ ...small, ...options, out: newPath() })).rejects.toThrow(message);
  });
});

describe('tag --head mrc', () => {
  it('learns from any encoder, across windows, and its run keeps the queries', async () => {
    const options = { ...tagging, maxLength: 9, batchTokens: 144, steps: 80, query: ['PER=all entities'] };
    const { run, validation, counts } = await finetune({ ...options, out: newPath() });
    expect(validation.f1).toBe(1);
    // Beside the longer query and three special tokens, a window has four words.
    expect(counts.train.windowed).toBe(rows.slice(0, 16).filter(({ length }) => length > 4).length);
    expect((await evaluateTask({ run, data: gold, threads: 1 })).metrics).toEqual(validation);
    const { predictions } = await predictTask({ run, data: gold, threads: 1 });
    expect(predictions[0].prediction).toEqual(rows[0].map(tagOf));
  });

  it('cannot tell two types apart whose queries are the same', async () => {
    const { validation } = await finetune({ ...tagging, steps: 80, query: ['PER=all', 'LOC=all'], out: newPath() });
    expect(validation.recall).toBeLessThanOrEqual(0.5);
  });
});
