import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Random } from 'keplm/core';
import { readVectorFile } from 'keplm/corpus';
import { Encoder, saveEncoder, wordPieceTokenizer } from 'keplm/encoder';
import { expectClose, kg, scratchFile, scratchFolder } from 'keplm/testing';
import { corpusLongTail, embedTexts, importGraph, pretrain, writeDkplmFiles } from '..';

const numbers = (length) => Array.from({ length }, (_, at) => at);
const newPath = () => join(scratchFolder(), 'new');
const [PEOPLE, CITIES] = [96, 4];
const RELATIONS = ['born', 'died', 'wed', 'works'];
// Each person is mentioned once, and the cities often. A person's dish and relation both go with their city.
const lines = numbers(PEOPLE).map((at) => `P${at} eats d${at % CITIES} far from C${(at >> 2) % CITIES}`);
const facts = numbers(PEOPLE).map((at) => `P${at}\t${RELATIONS[at % CITIES]}\tC${at % CITIES}`);
const [encoder, store] = [newPath(), newPath()];
const [corpus, valid] = [lines.slice(32), lines.slice(0, 32)].map((part) => scratchFile('text.txt', part.join('\n')));
const small = {
  method: 'dkplm',
  encoder,
  maxLength: 32,
  descriptionLength: 8,
  threads: 1,
  dropout: 0,
  validateEvery: 99,
};
const tensorsOf = (folder) => readFileSync(join(folder, 'model.safetensors'));
const namesIn = (bytes) => Object.keys(JSON.parse(bytes.toString('utf8', 8, 8 + bytes.readUInt32LE())));

beforeAll(async () => {
  const tokenizer = wordPieceTokenizer([...lines, ...facts].join(' ').toLowerCase().split(/\s/));
  const sizes = { hidden_size: 32, intermediate_size: 32, num_hidden_layers: 1, num_attention_heads: 2 };
  const made = Encoder.create(tokenizer, sizes, new Random(1));
  made.ensureMaskedLmHead(new Random(2), { message() {} });
  await saveEncoder(made, encoder);
  await importGraph({ paths: [scratchFile('facts.tsv', facts.join('\n'))], store });
});

describe('DKPLM from a graph', () => {
  it('decodes the other entity of held-out sentences, which a shuffled graph does not teach', async () => {
    const options = { ...small, corpus, valid, store, steps: 60, lr: 3e-3 };
    const real = await pretrain({ ...options, out: newPath() });
    const control = await pretrain({ ...options, out: newPath(), shuffleGraph: true });
    // Chance is one city in four.
    expect(real.validation.decodingAccuracy).toBeGreaterThanOrEqual(0.75);
    expect(control.validation.decodingAccuracy).toBeLessThanOrEqual(0.5);
    expect([real.validation.decodedTokens, control.validation.decodedTokens]).toEqual([32, 32]);
    // A step of 16 lines has 8 tokens in each. It reads at most 4 relations and 4 cities, of 3 tokens each, not 32 names.
    expect(real.encodedTokens.text).toBe(60 * 16 * 8);
    expect(real.encodedTokens.knowledge).toBeLessThanOrEqual(60 * 8 * 3);
    expect(namesIn(tensorsOf(real.encoder))).toEqual(namesIn(tensorsOf(encoder)));
  });

  it('resumes to the same bits, cutting the text and measuring importance as it did before', async () => {
    const options = { ...small, corpus, store, steps: 3, maxFrequency: 99, dropout: 0.1, out: newPath() };
    const whole = await pretrain({ ...options, out: newPath() });
    const stop = new AbortController();
    const task = (label) => ({ update: () => label === 'Training' && stop.abort(), finish() {} });
    await expect(pretrain({ ...options, signal: stop.signal, reporter: { message() {}, task } })).rejects.toThrow(
      /step 1 /,
    );
    const resumed = await pretrain({
      method: 'dkplm',
      encoder,
      corpus,
      store,
      out: options.out,
      threads: 1,
      resume: true,
    });
    expect(resumed.resumedFromStep).toBe(1);
    expect(tensorsOf(resumed.encoder).equals(tensorsOf(whole.encoder))).toBe(true);
  });

  it('refuses a run that would inject nothing, before it writes', async () => {
    const out = newPath();
    await expect(pretrain({ ...small, corpus, store, out, maxFrequency: 0 })).rejects.toThrow(/no rare entity/);
    await expect(pretrain({ ...small, corpus, out })).rejects.toThrow(/Give --store/);
    expect(existsSync(out)).toBe(false);
  });
});

describe("a corpus's long tail", () => {
  it('has the rare entities, with importance as one over the cosine of the sentence with and without them', async () => {
    const rows = await corpusLongTail({ corpus, store, encoder, threads: 1 });
    const [a, b] = await embedTexts({ encoder, texts: [lines[32], lines[32].replace('P32', '[UNK]')], threads: 1 });
    const importance = (Math.hypot(...a) * Math.hypot(...b)) / a.reduce((sum, value, at) => sum + value * b[at], 0);
    // Within two hops are its city and the 23 others born there.
    const { frequency, connectivity, score } = rows.find(({ id }) => id === 'P32');
    expectClose([rows.length, frequency, connectivity, score], [64, 1, 24, 24 * importance], 1e-6);
    expect(rows.map((row) => row.score)).toEqual(rows.map((row) => row.score).sort((x, y) => y - x));
  });

  it('is listed without TensorFlow.js where no encoder is given', () => {
    const spy = scratchFile('spy.js', "process.on('exit', () => console.error(Object.keys(require.cache).join()));");
    const env = { ...process.env, NODE_OPTIONS: `--require ${spy}` };
    const { stdout, stderr } = kg(
      ['query', 'long-tail', '--corpus', corpus, '--store', store, '--limit', 1, '--json'],
      { env },
    );
    expect(JSON.parse(stdout)).toEqual([
      { id: 'P32', name: 'P32', frequency: 1, importance: 1, connectivity: 24, score: 24 },
    ]);
    expect(stderr).toContain('commander');
    expect(stderr).not.toMatch(/tensorflow|onnxruntime/);
  });
});

describe("DKPLM from EasyNLP's files", () => {
  let files;
  beforeAll(
    async () => ({ files } = await writeDkplmFiles({ corpus, valid, store, encoder, out: newPath(), threads: 1 })),
  );

  it('writes rows whose sum, for a head, is the tail less the relation', async () => {
    expect(readFileSync(files.corpus, 'utf8').split('\n')[0]).toBe(
      "{'text': '[ENT]P32[ENT] eats d0 far from C0', 'relation_id': [2], 'replced_entity_id': [1]}",
    );
    const [city, born] = await embedTexts({ encoder, texts: ['C0', 'born'], threads: 1 });
    const [entities, relations] = await Promise.all(
      [files.entityVectors, files.relationVectors].map((path) => readVectorFile(path)),
    );
    expectClose(entities.values.subarray(0, 64), [...new Float32Array(32), ...city]);
    expectClose(relations.values.subarray(32, 96), [...born, ...born.map((value) => -value)]);
  });

  it("trains with no store, and decodes a mention's hidden words from its vectors alone", async () => {
    const line = (word, row) =>
      `{'text': 'far from [ENT]${word}[ENT]', 'relation_id': [1], 'replced_entity_id': [${row}]}`;
    const accuracyWith = async (rowOf) => {
      const text = scratchFile(
        'text.txt',
        numbers(16)
          .map((at) => line(`C${at % CITIES}`, rowOf(at)))
          .join('\n'),
      );
      const vectors = {
        entityVectors: scratchFile('e.txt', '1,0,0,0\n0,1,0,0\n0,0,1,0\n0,0,0,1'),
        relationVectors: scratchFile('r.txt', '0,0,0,0\n1,1,1,1'),
      };
      const options = {
        ...small,
        ...vectors,
        corpus: text,
        valid: text,
        steps: 50,
        lr: 5e-3,
        wholeWord: true,
        out: newPath(),
      };
      return (await pretrain(options)).validation.decodingAccuracy;
    };
    expect(await accuracyWith((at) => at % CITIES)).toBe(1);
    expect(await accuracyWith(() => 0)).toBe(1 / CITIES);
  });

  it('names the line of an id that the vectors lack', async () => {
    const bad = scratchFile(
      'bad.txt',
      "{'text': 'far'}\n\n{'text': '[ENT]C0[ENT]', 'relation_id': [9], 'replced_entity_id': [1]}",
    );
    await expect(pretrain({ ...small, ...files, valid: bad, out: newPath() })).rejects.toThrow(
      /bad.txt:3: the relation id 9 is past/,
    );
  });
});
