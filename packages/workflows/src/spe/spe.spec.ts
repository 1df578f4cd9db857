import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { Random } from 'keplm/core';
import { Encoder, saveEncoder, wordPieceTokenizer } from 'keplm/encoder';
import { SafetensorsFile } from 'keplm/engine';
import { expectClose, scratchFile, scratchFolder } from 'keplm/testing';
import { evaluateTask, finetune, predictTask, pretrain } from '..';

const newPath = () => join(scratchFolder(), 'new');
const tensor = (file, name) => SafetensorsFile.use(file, (opened) => opened.read(name, Float32Array));
const namesIn = (folder) =>
  SafetensorsFile.use(join(folder, 'model.safetensors'), async (file) => [...file.entries.keys()]);

// One sentence, of which the spans, the shuffles and the hidden pieces are drawn afresh each time.
const [corpus, valid] = [400, 64].map((count) => scratchFile('text.txt', 'aew af ag ahz ai aj aky\n'.repeat(count)));
const [PEOPLE, PLACES] = [
  ['Ann', 'Bob', 'Cy Young', 'Dee'],
  ['Rome', 'Oslo', 'San Luis Obispo'],
];
const encoder = newPath();
const small = { method: 'spe', encoder, corpus, valid, maxLength: 16, batchSize: 8, threads: 1, validateEvery: 99 };
const run = newPath();
let learned;

beforeAll(async () => {
  const words = [...PEOPLE, ...PLACES, 'left for misses saw .'].join(' ').toLowerCase().split(' ');
  const tokenizer = wordPieceTokenizer([...'ae af ag ah ai aj ak ##w ##y ##z'.split(' '), ...words]);
  const sizes = { hidden_size: 32, intermediate_size: 32, num_hidden_layers: 1, num_attention_heads: 2 };
  await saveEncoder(Encoder.create(tokenizer, sizes, new Random(1)), encoder);
  learned = await pretrain({ ...small, steps: 40, lr: 1e-3, dropout: 0, out: run });
});

describe('SPE', () => {
  it('meets each objective on held-out text', () => {
    // Without its loss, none of the three reaches 0.4.
    for (const name of ['token', 'permutation', 'contrast'])
      expect(learned.validation[`${name}Accuracy`]).toBeGreaterThan(0.4);
    // Three endings are asked for about equally often, there are six orders, and a batch has eight sentences.
    const { tokenChance, permutationChance, contrastChance } = learned.validation;
    expectClose([tokenChance], [1 / 3], 0.06);
    expectClose([permutationChance, contrastChance], [1 / 6, 1 / 8]);
  });

  it('asks for longer sentences, and no store, where none has two words', async () => {
    const corpus = scratchFile('text.txt', 'ae\naf\n');
    await expect(pretrain({ ...small, corpus, out: newPath() })).rejects.toThrow(/Give sentences of two words/);
  });

  it('resumes to the same bits, momentum copy and queues included', async () => {
    const options = {
      ...small,
      valid: scratchFile('text.txt', 'ae af ag'),
      steps: 4,
      batchSize: 2,
      queueSize: 3,
      momentum: 0.5,
      out: newPath(),
    };
    const whole = await pretrain({ ...options, out: newPath() });
    const stop = new AbortController();
    let steps = 0;
    const task = (label) => ({ update: () => label === 'Training' && ++steps === 2 && stop.abort(), finish() {} });
    await expect(pretrain({ ...options, signal: stop.signal, reporter: { message() {}, task } })).rejects.toThrow(
      /step 2 /,
    );
    const resumed = await pretrain({ ...options, resume: true });
    const [first, second] = [whole, resumed].map(({ run }) => readFileSync(join(run, 'model.safetensors')));
    expect([resumed.resumedFromStep, first.equals(second)]).toEqual([2, true]);
  });

  it('leaves a plain encoder, which other tasks train and then no longer call SPE', async () => {
    expect(await namesIn(learned.encoder)).toEqual(await namesIn(encoder));
    const train = scratchFile('a.tsv', 'text\tlabel\nae af\tx\nbe bf\ty\nce cf\tx');
    const options = { task: 'classify', train, steps: 1, threads: 1 };
    const first = await finetune({ ...options, encoder: run, out: newPath() });
    const second = await finetune({ ...options, encoder: first.run, out: newPath() });
    expect([first, second].map(({ settings }) => settings.backbone.kind)).toEqual(['spe', 'plain']);
    expect((await predictTask({ run: first.run, data: train, threads: 1 })).predictions).toHaveLength(3);
  });
});

describe('the joint task', () => {
  const record = (first, verb, second, types, relations) => {
    const [left, right] = [first, second].map((name) => name.split(' '));
    const tokens = [...left, ...verb.split(' '), ...right, '.'];
    const spans = [
      { start: 0, end: left.length },
      { start: tokens.length - 1 - right.length, end: tokens.length - 1 },
    ];
    return { tokens, entities: spans.map((span, at) => ({ ...span, type: types[at] })), relations };
  };
  const went = { type: 'went', head: 0, tail: 1 };
  const both = [
    { type: 'born', head: 1, tail: 0 },
    { type: 'cradle', head: 0, tail: 1 },
  ];
  // Only the words between two mentions tell their relation.
  const records = PEOPLE.flatMap((person) =>
    PLACES.flatMap((place) => [
      record(person, 'left for', place, ['person', 'place'], [went]),
      record(person, 'saw', place, ['person', 'place'], []),
      record(place, 'misses', person, ['place', 'person'], both),
    ]),
  );
  const unseen = ({ tokens }) => tokens.includes('Young') && tokens.includes('Rome');
  const [train, test] = [false, true].map((held) =>
    scratchFile('a.json', JSON.stringify(records.filter((each) => unseen(each) === held))),
  );
  const options = { task: 'joint', train, valid: train, threads: 1, validateEvery: 99 };

  it('extracts typed entities and directed relations from sentences that it has not seen', async () => {
    const result = await finetune({
      ...options,
      encoder,
      test,
      steps: 40,
      lr: 1e-3,
      batchSize: 8,
      dropout: 0,
      out: newPath(),
    });
    expect(result.test).toMatchObject({ f1: 1, entityF1: 1, relationF1: 1, strictRelationF1: 1 });
    expect((await evaluateTask({ run: result.run, data: test, threads: 1 })).metrics).toEqual(result.test);
    const data = scratchFile('plain.txt', 'Rome misses Cy Young.\nCy Young saw Rome.\n.\n');
    const { predictions } = await predictTask({ run: result.run, data, threads: 1 });
    expect(predictions.map(({ prediction }) => prediction)).toEqual([
      'born(Cy Young, Rome); cradle(Rome, Cy Young)',
      '',
      '',
    ]);
    expect(predictions[1].entities).toMatchObject([
      { start: 0, end: 2, type: 'person', text: 'Cy Young' },
      { start: 3, end: 4, type: 'place', text: 'Rome' },
    ]);
  });

  it('gives every word of a sentence a state, in windows where it is longer than --max-length', async () => {
    const long = record('Cy Young', 'saw '.repeat(60).trim(), 'Rome', ['person', 'place'], [went]);
    const data = scratchFile('long.json', JSON.stringify([long]));
    const settings = { maxLength: 16, steps: 25, lr: 1e-3, dropout: 0, batchSize: 1 };
    const result = await finetune({ ...options, ...settings, train: data, valid: data, encoder, out: newPath() });
    expect(result.counts.train).toMatchObject({ cut: 0, windowed: 1 });
    expect(result.validation).toMatchObject({ entityF1: 1, relationF1: 1 });
  });

  it('starts both span encoders and the pair encoder from an SPE run, and then trains them apart', async () => {
    const file = join(learned.encoder, 'span_encoders.safetensors');
    const start = () =>
      finetune({ ...options, train: test, valid: test, encoder: run, steps: 1, lr: 1e-5, out: newPath() });
    const model = join((await start()).run, 'model.safetensors');
    const origins = {
      'mentions.kernel3': 'spans.kernel3',
      'contexts.spans.kernel3': 'spans.kernel3',
      'contexts.pairs.score': 'pairs.score',
    };
    const trained = [];
    for (const [name, origin] of Object.entries(origins)) {
      trained.push(await tensor(model, `head.${name}.weight`));
      // Adam's first step moves no value by more than the rate.
      expectClose(trained.at(-1), await tensor(file, `spe.${origin}.weight`), 2e-5);
    }
    expect(trained[0].some((value, at) => value !== trained[1][at])).toBe(true);
    rmSync(file);
    await expect(start()).rejects.toThrow(/no span_encoders.*--plain-encoder/s);
  });
});
