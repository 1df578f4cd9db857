import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Random } from 'keplm/core';
import { Encoder, saveEncoder, wordPieceTokenizer } from 'keplm/encoder';
import { kgJson, scratchFile, scratchFolder } from 'keplm/testing';
import { extractFacts, importGraph } from '..';

const newPath = (name = 'new') => join(scratchFolder(), name);
const recordsOf = (path) =>
  readFileSync(path, 'utf8')
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));
const PAIRS = Object.entries({ Alice: 'Rome', Robert: 'Oslo', Clara: 'Lima', David: 'Bonn' });
const lines = PAIRS.map(([person, city]) => `${person} once visited ${city}.`);
const corpus = scratchFile('text.txt', lines.join('\n'));
const store = newPath();
let encoder;

/** Every token attends to this word alone. With none, attention is uniform. */
async function attendingTo(word) {
  const tokenizer = wordPieceTokenizer(
    lines
      .join(' ')
      .toLowerCase()
      .split(/\b/)
      .map((own) => own.trim())
      .filter(Boolean),
  );
  const sizes = {
    hidden_size: 4,
    intermediate_size: 4,
    num_hidden_layers: 1,
    num_attention_heads: 1,
    max_position_embeddings: 32,
  };
  const made = Encoder.create(tokenizer, sizes, new Random(1));
  const valuesOf = (name) => made.parameters.find((parameter) => parameter.name.endsWith(name)).data;
  for (const { shape, data } of made.parameters) if (shape.length > 1) data.fill(0);
  for (let id = 0; id < tokenizer.size; id++) if (tokenizer.tokenOf(id) === word) made.bert.words.data[4 * id] = 1;
  [valuesOf('query.bias')[0], valuesOf('key.weight')[0]] = [5, 5];
  const folder = newPath();
  await saveEncoder(made, folder);
  return folder;
}

/** Over one word, a path has two steps. Only the step that leaves an attended word is strong. */
async function extract(options) {
  const out = newPath('facts.jsonl');
  const result = await extractFacts({ corpus, encoder, out, perStep: true, threshold: 0.4, threads: 1, ...options });
  const records = recordsOf(out);
  return {
    ...result,
    records,
    lines: records.map(({ head, relation, tail, kind }) => `${head} ${relation} ${tail} ${kind}`),
  };
}

beforeAll(async () => {
  encoder = await attendingTo('visited');
  const file = (split, text) => importGraph({ paths: [scratchFile('facts.tsv', text)], store, split });
  await file('train', 'Rome\thosted\tAlice\nOslo\thosted\tRobert\nClara\tknows\tAlice\nLima\tnear\tRome');
  // Held-out facts that would outvote the training ones.
  await file('test', 'Alice\tsaw\tRome\nRobert\tsaw\tOslo\nClara\tsaw\tLima');
});

it('takes the relation that attention points to, and none under uniform attention', async () => {
  const stating = (word) => PAIRS.map(([person, city]) => `${person} ${word} ${city} unmapped`);
  expect(await extract({})).toMatchObject({
    lines: stating('visited'),
    facts: 4,
    unmapped: 4,
    documents: 4,
    sentences: 4,
  });
  expect((await extract({ encoder: await attendingTo('once') })).lines).toEqual(stating('once'));
  expect((await extract({ encoder: await attendingTo(undefined) })).lines).toEqual([]);
});

it('maps by the training facts alone, keeps the rest, and takes an edited table', async () => {
  const phrases = newPath('phrases.jsonl');
  const { lines, records, ...counts } = await extract({ store, savePhrases: phrases });
  expect(lines).toEqual([
    'Rome hosted Alice mapped',
    'Oslo hosted Robert mapped',
    'Lima hosted Clara mapped',
    'Bonn hosted David partial',
  ]);
  expect(counts).toMatchObject({ facts: 4, mapped: 3, partial: 1, unmapped: 0, phrases: 1 });
  expect(records[1].sources).toMatchObject([
    { document: 2, sentence: 1, relation: { text: 'visited', start: 12, end: 19, id: 'hosted' } },
  ]);
  expect(recordsOf(phrases)).toEqual([
    { phrase: 'visit', relation: 'hosted', reversed: true, support: 2, knownPairs: 2 },
  ]);

  writeFileSync(phrases, '\ufeff{"phrase": "Visit", "relation": "knows"}\r\n\r\n');
  expect((await extract({ store, phrases })).lines[0]).toBe('Alice knows Rome mapped');
  writeFileSync(phrases, '\n{"phrase": "visit", "relation": "sees"}');
  await expect(extract({ store, phrases })).rejects.toThrow(/phrases.jsonl:2: the store has no relation/);
});

it('reads annotated text, and drops a phrase that joins too few pairs', async () => {
  const annotated = scratchFile('marked.txt', '[ENT]Alice once[ENT] visited [ENT]Rome[ENT]\n'.repeat(3));
  expect((await extract({ corpus: annotated })).lines).toEqual(['Alice once visited Rome unmapped']);
  expect(await extract({ corpus: annotated, minPairs: 2 })).toMatchObject({ candidates: 3, facts: 0 });
});

it('writes, from the command line, a file that kg import reads', async () => {
  const out = newPath('facts.jsonl.gz');
  const { facts } = kgJson(['extract', corpus, '--encoder', encoder, '--store', store, '--out', out, '--threads', 1]);
  expect(facts).toBeGreaterThanOrEqual(4);
  expect(await importGraph({ paths: [out], store: newPath() })).toMatchObject({
    read: facts,
    stored: facts,
    rejected: 0,
  });
});

it('leaves an earlier output as it was when it is stopped, and never writes over its corpus', async () => {
  const out = scratchFile('facts.jsonl', 'earlier');
  const stop = new AbortController();
  const task = (label) => (label === 'Writing' && stop.abort(), { update() {}, finish() {} });
  await expect(extract({ out, signal: stop.signal, reporter: { message() {}, task } })).rejects.toMatchObject({
    code: 'KG_INTERRUPTED',
  });
  expect([readdirSync(dirname(out)), readFileSync(out, 'utf8')]).toEqual([['facts.jsonl'], 'earlier']);
  await expect(extract({ out: corpus })).rejects.toThrow(/is the corpus/);
  const unwritten = newPath();
  await expect(
    extract({ corpus: scratchFile('bad.jsonl', '{"text": "a"}\n{"text": '), out: unwritten }),
  ).rejects.toThrow(/bad.jsonl:2/);
  expect(existsSync(unwritten)).toBe(false);
});
