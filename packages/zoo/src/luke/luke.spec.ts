// The fixture and its reference values come from Python transformers, by tools/reference/luke.py.
import { execFileSync } from 'node:child_process';
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as tf from '@tensorflow/tfjs';
import { Random, silentReporter } from 'keplm/core';
import { HeadLayout, loadEncoder, Packer, parametersOf, randomize, saveEncoder } from 'keplm/encoder';
import { openDevice, ReferenceDevice, SafetensorsFile } from 'keplm/engine';
import { Framer } from 'keplm/tasks';
import { expectClose, scratchFolder } from 'keplm/testing';
import { EntityHead, EntityVocabulary, loadLuke, Luke, LukeBackbone, readEntityWeights, saveLuke } from '.';
import { Proposal } from '../shared';
import { LukeBatches } from './batches';
import { lukeInputs, withEntities } from './inputs';

const TINY = join(__dirname, 'fixtures/tiny-luke');
const TINY_BERT = join(__dirname, '../../../encoder/src/fixtures/tiny-bert');
const HIDDEN = 12;
const eager = new ReferenceDevice();
let device, tiny, reference;

const readTensors = (path) =>
  SafetensorsFile.use(path, async (file) => {
    const tensors = new Map();
    for (const name of file.entries.keys()) tensors.set(name, await file.read(name, Float32Array));
    return { ...JSON.parse(file.metadata.facts ?? '{}'), tensors, entries: file.entries };
  });
const jsonIn = (folder, name) => JSON.parse(readFileSync(join(folder, name), 'utf8'));
const largestGap = (actual, expected) =>
  actual.length === expected.length
    ? Array.from(expected).reduce((most, value, at) => Math.max(most, Math.abs(value - actual[at])), 0)
    : Infinity;

function changedTiny(name, change) {
  const folder = scratchFolder();
  cpSync(TINY, folder, { recursive: true });
  writeFileSync(join(folder, name), JSON.stringify({ ...jsonIn(TINY, name), ...change }));
  return folder;
}

async function withHead(folder) {
  const luke = await loadLuke(folder);
  luke.head = new EntityHead(luke);
  await readEntityWeights(folder, luke.config.vocabulary, luke, luke.head.parameters, {});
  return luke;
}

async function sequencesOf({ encoder: { tokenizer }, config }, cases) {
  const texts = await tokenizer.encode(
    cases.map(([texts]) => (texts.length > 1 ? texts : texts[0])),
    32,
  );
  const entitiesOf = (at) =>
    cases[at][1].map(([title, start, end]) => ({ id: config.vocabulary.rowOf(title), start, end }));
  return texts.map((tokens, at) => withEntities(tokens, entitiesOf(at), tokenizer));
}

/** Packs the sequences, and reads each one's words and then its entities. */
function passOf(luke, sequences, rows = 2, length = 40) {
  const packer = new Packer({ rows, length });
  for (const sequence of sequences) expect(packer.add(sequence)).toBe(true);
  const read = packer.spans.flatMap(({ start, length }) => Array.from({ length }, (_, at) => start + at));
  return {
    inputs: lukeInputs(packer, sequences),
    states: (inputs) => luke.encode(inputs, tf.tensor1d(read, 'int32')),
  };
}

const evaluate = async (feeds, model, on = eager) =>
  (await on.compile((tensors) => ({ value: model(tensors) })).run(feeds)).value.slice();

async function statesOf(luke, cases, on = eager, ...shape) {
  const { inputs, states } = passOf(luke, await sequencesOf(luke, cases), ...shape);
  return evaluate(inputs, states, on);
}

async function expectSameOutputs(luke, { cases, tensors }) {
  expect(largestGap(await statesOf(luke, cases, device), tensors.get('states'))).toBeLessThan(1e-4);
  if (!luke.head) return;
  const { inputs, states } = passOf(luke, await sequencesOf(luke, cases.slice(0, 1)), 1);
  const logitsOf = (head) => evaluate(inputs, (feeds) => head.logits(states(feeds)), device);
  const [entities, words] = [tensors.get('entityLogits'), tensors.get('wordLogits')];
  expect(largestGap((await logitsOf(luke.head)).slice(-entities.length), entities)).toBeLessThan(1e-4);
  expect(largestGap((await logitsOf(luke.encoder.maskedLmHead)).slice(0, words.length), words)).toBeLessThan(1e-4);
}

async function saved(luke) {
  const folder = scratchFolder();
  await saveLuke(luke, folder);
  return folder;
}

/** As pretraining leaves it: with both heads and one query. */
async function newLuke(source, entityWidth) {
  const random = new Random(1);
  const encoder = await loadEncoder(source);
  encoder.ensureMaskedLmHead(random, silentReporter);
  const vocabulary = EntityVocabulary.BARE.extended([['Q1', 1]], 1);
  const luke = new Luke(encoder, { vocabulary, entityWidth, entityAware: true });
  luke.startFromWords(random);
  randomize((luke.head = new EntityHead(luke)), random);
  luke.table.data.copyWithin(3 * entityWidth, 2 * entityWidth, 3 * entityWidth);
  return luke;
}

beforeAll(async () => {
  device = await openDevice({ threads: 1 });
  tiny = await withHead(TINY);
  reference = await readTensors(join(TINY, 'reference.safetensors'));
});
afterAll(() => device.dispose());

describe("beside transformers' LUKE", () => {
  it('reads vocab.json and merges.txt to the same tokens', async () => {
    const sequences = await sequencesOf(tiny, reference.cases);
    expect(sequences.map(({ ids, entities }) => ids.slice(0, ids.length - entities.length))).toEqual(reference.ids);
  });

  it('gives the same states and logits within 1e-4, with several texts in a row', () =>
    expectSameOutputs(tiny, reference));

  it.each(['few', 'many'])('gives the same gradients where a row has %s entities', async (amount) => {
    const luke = await loadLuke(TINY);
    luke.encoder.bert.dropout = { hidden: 0, attention: 0 };
    const copies = amount === 'few' ? 1 : 3;
    const sequences = await sequencesOf(luke, new Array(copies).fill(reference.cases).flat());
    const { inputs, states } = copies > 1 ? passOf(luke, sequences, 1, 170) : passOf(luke, sequences);
    expect('picks' in inputs.entities.kinds).toBe(amount === 'few');
    const loss = (feeds) => tf.div(tf.sum(tf.sin(states(feeds))), copies);
    await device.compileTraining((feeds) => ({ loss: loss(feeds) })).run(inputs, new Random(0));
    for (const { name, gradient } of parametersOf(luke.encoder.bert, luke))
      expectClose(gradient.toArray(), reference.tensors.get(`gradient/${name}`), 1e-4);
  });

  it('marks a head and a tail as LukeTokenizer does, whichever comes first', async () => {
    const { text, spans, input_ids: ids, entity_ids: rows, entity_position_ids: places } = reference.pair;
    const backbone = new LukeBackbone(tiny);
    const framer = await Framer.create(tiny.encoder.tokenizer, 32, backbone.markerIds);
    const marks = spans.map(([start, end]) => ({ start, end }));
    const [sequence] = backbone.sequences([framer.marked((await framer.split([text]))[0], marks)]);
    expect(sequence.ids.slice(0, -2)).toEqual(ids);
    expect(sequence.entities).toEqual(
      rows.map((id, at) => ({ id, start: places[at][0], end: Math.max(...places[at]) + 1 })),
    );
    expect(sequence.spanPlaces).toEqual([ids.length, ids.length + 1]);
  });
});

describe('entity tokens', () => {
  const text = ['The dog is a small animal.'];
  const [dog, cat] = [
    ['Dog', 3, 5],
    ['Cat', 1, 2],
  ];

  it('change the words, which without them are those of the plain encoder', async () => {
    const { bert } = await loadEncoder(TINY);
    const alone = await statesOf(tiny, [[text, []]], eager, 1, 9);
    const { inputs } = passOf(tiny, await sequencesOf(tiny, [[text, []]]), 1, 9);
    expect(alone).toEqual(await evaluate(inputs, (feeds) => bert.encode(feeds)));
    const beside = await statesOf(tiny, [[text, [dog]]], eager, 1, 10);
    expect(largestGap(beside.slice(0, alone.length), alone)).toBeGreaterThan(1e-3);
  });

  it('have no order', async () => {
    const one = await statesOf(tiny, [[text, [dog, cat]]], eager, 1, 11);
    const other = await statesOf(tiny, [[text, [cat, dog]]], eager, 1, 11);
    const row = (at) => other.slice(at * HIDDEN, (at + 1) * HIDDEN);
    expectClose(one, [...other.slice(0, 9 * HIDDEN), ...row(10), ...row(9)]);
  });

  it("take the mean of their words' position rows, without RoBERTa's offset", async () => {
    const { inputs } = passOf(tiny, await sequencesOf(tiny, [[text, [dog]]]), 1, 10);
    const embedded = await evaluate(inputs, (feeds) => tiny.embed(feeds));
    const named = Object.fromEntries(parametersOf(tiny.encoder.bert, tiny).map(({ name, data }) => [name, data]));
    function expected(owner, vector, places) {
      const [positions, segments, gain, bias] = [
        'position_embeddings.weight',
        'token_type_embeddings.weight',
        'LayerNorm.weight',
        'LayerNorm.bias',
      ].map((name) => named[`${owner}.${name}`]);
      const mean = (values) => values.reduce((sum, value) => sum + value) / values.length;
      const sum = vector.map((value, at) => value + segments[at] + mean(places.map((p) => positions[p * HIDDEN + at])));
      const centred = sum.map((value) => value - mean(sum));
      const spread = Math.sqrt(mean(centred.map((value) => value ** 2)) + 1e-5);
      return centred.map((value, at) => (value / spread) * gain[at] + bias[at]);
    }
    const dogRow = tiny.table.data.subarray(4 * 8, 5 * 8);
    const widened = Array.from({ length: HIDDEN }, (_, at) =>
      dogRow.reduce((sum, value, column) => sum + value * tiny.widening.data[at * 8 + column], 0),
    );
    expectClose(embedded.slice(9 * HIDDEN), expected('entity_embeddings', widened, [3, 4]));
    const word = [...tiny.encoder.bert.words.data.subarray(inputs.tokenIds.data[3] * HIDDEN).slice(0, HIDDEN)];
    expectClose(embedded.slice(3 * HIDDEN, 4 * HIDDEN), expected('embeddings', word, [5]));
  });

  it('are attended to as by one query where the other three are its copies, and otherwise not', async () => {
    const luke = await loadLuke(changedTiny('config.json', { use_entity_aware_attention: false }));
    const cases = [[text, [dog, cat]]];
    const ordinary = await statesOf(luke, cases, eager, 1, 11);
    expect(largestGap(await statesOf(tiny, cases, eager, 1, 11), ordinary)).toBeGreaterThan(1e-2);
    luke.addEntityQueries();
    expectClose(await statesOf(luke, cases, eager, 1, 11), ordinary);
  });

  it.each(['w2e', 'e2w', 'e2e'])("have %s_query decide only that block of a layer's scores", async (block) => {
    const luke = await loadLuke(TINY);
    const { projection } = luke.encoder.bert.layers[0];
    const { inputs } = passOf(luke, await sequencesOf(luke, [[text, [dog, cat]]]), 1, 11);
    const scores = () =>
      evaluate(
        inputs,
        (feeds) => projection.project(luke.embed(feeds), new HeadLayout(1, 11, 3), feeds.entities.kinds).logits,
      );
    const before = await scores();
    projection.parameters.find(({ name }) => name.endsWith(`${block}_query.weight`)).fillNormal(new Random(0), 1);
    const kind = (token) => (token < 9 ? 'w' : 'e');
    expect(Array.from(await scores(), (score, at) => score !== before[at])).toEqual(
      Array.from(before, (_, at) => `${kind(Math.floor(at / 11) % 11)}2${kind(at % 11)}` === block),
    );
  });
});

describe('a pretraining batch', () => {
  it('hides 15% of the entities, never [UNK], and has room for them beside a full window', async () => {
    const { tokenizer } = await loadEncoder(TINY_BERT);
    const { vocabulary } = tiny.config;
    const entities = [{ name: 'Dog' }, { name: 'Rare' }];
    const mentions = Array.from({ length: 20 }, (_, at) => ({ start: 4 * at, end: 4 * at + 3, entity: +(at >= 3) }));
    const settings = { maxLength: 22, batchTokens: 22, negatives: 4 };
    const batches = new LukeBatches(tokenizer, vocabulary, new Proposal(vocabulary.size, []), settings);
    const [batch] = await batches.build([{ text: 'dog '.repeat(20), entities, mentions }], new Random(0));
    const ids = [...batch.words.inputs.entities.ids.data.subarray(0, 20)];
    expect(ids).toEqual(mentions.map(({ entity }) => vocabulary.rowOf(entity ? '[UNK]' : '[MASK]')));
    const picked = ({ weights }, { data }) => [...data].filter((_, at) => weights.data[at] > 0);
    expect(picked(batch.entities, batch.entities.positions).sort()).toEqual([22, 23, 24]);
    expect(picked(batch.entities, batch.entities.labels)).toEqual([4, 4, 4]);
    expect(picked(batch.words, batch.words.positions).map((place) => place < 21)).toEqual([true, true, true]);
  });
});

describe('a LUKE folder', () => {
  it('is saved with the names, shapes and values that transformers wrote, less its tied entity decoder', async () => {
    const [ours, theirs] = await Promise.all(
      [await saved(tiny), TINY].map((folder) => readTensors(join(folder, 'model.safetensors'))),
    );
    theirs.tensors.delete('entity_predictions.decoder.weight');
    theirs.tensors.get('luke.entity_embeddings.entity_embeddings.weight').copyWithin(3 * 8, 0, 8);
    expect(ours.tensors).toEqual(theirs.tensors);
    for (const [name, { shape }] of ours.entries) expect(shape).toEqual(theirs.entries.get(name).shape);
  });

  it("keeps a BERT's positions and segments, and gains the markers", async () => {
    const luke = await newLuke(TINY_BERT, HIDDEN);
    const again = await loadLuke(await saved(luke));
    const cases = reference.cases.slice(0, 3);
    expectClose(await statesOf(again, cases, device), await statesOf(luke, cases, device));
    expect(again.encoder.maxLength()).toBe(luke.encoder.maxLength());
    const { size } = luke.encoder.tokenizer;
    expect(new LukeBackbone(again).markerIds).toEqual([size, size + 1]);
  });

  it('gives the special entities by name when the rest of the table is left behind', async () => {
    const bare = await loadLuke(TINY, {}, EntityVocabulary.BARE);
    expect(bare.table.shape).toEqual([4, 8]);
    await expectSameOutputs(bare, reference);
  });

  it('is a RoBERTa to whatever reads only words, which says what it left out', async () => {
    const [messages, folder] = [[], scratchFolder()];
    await saveEncoder(await loadEncoder(TINY, { reporter: { message: (text) => messages.push(text) } }), folder);
    expect(messages).toEqual([expect.stringMatching(/^Left out 24 tensors/)]);
    expect(jsonIn(folder, 'config.json')).toMatchObject({ model_type: 'roberta' });
  });

  it('is refused with the cause where its entities do not fit its config', async () => {
    const refusal = (folder) => expect(loadLuke(folder)).rejects;
    await refusal(changedTiny('entity_vocab.json', { Cat: 6 })).toThrow('"Cat" has row 6, and the entity table has 6');
    await refusal(changedTiny('entity_vocab.json', { '[MASK2]': undefined })).toThrow('has no [MASK2] entity');
    await refusal(changedTiny('config.json', { entity_emb_size: 9 })).toThrow('is 6 × 8, and config.json says 6 × 9');
    const folder = changedTiny('tokenizer_config.json', {});
    rmSync(join(folder, 'entity_vocab.json'));
    await refusal(folder).toThrow('has no entity_vocab.json');
  });
});

(process.env.KG_PYTHON ? it : it.skip)(
  'saves folders that transformers opens with no missing weight and the same tokens and outputs',
  async () => {
    const fromBert = await newLuke('sentence-transformers/all-MiniLM-L6-v2', 256);
    const fromRoberta = await newLuke(join(TINY_BERT, '../tiny-roberta'), 8);
    const folders = await Promise.all(
      [fromBert, fromRoberta, await loadLuke(TINY, {}, EntityVocabulary.BARE)].map(saved),
    );
    const outs = folders.map(() => join(scratchFolder(), 'reference.safetensors'));
    const script = join(__dirname, '../../../../tools/reference/luke.py');
    const pairs = folders.flatMap((folder, at) => [folder, outs[at]]);
    execFileSync(process.env.KG_PYTHON, [script, 'reference', ...pairs], { stdio: 'pipe' });
    const found = await Promise.all(outs.map(readTensors));
    expect(found.map(({ tokenizer }) => tokenizer)).toEqual(['BertTokenizer', 'LukeTokenizer', 'LukeTokenizer']);
    // That RoBERTa has no pooler.
    expect(found.map(({ missing }) => missing.length)).toEqual([0, 2, 0]);
    expect(found.flatMap(({ unexpected }) => unexpected)).toEqual([]);
    for (const [at, folder] of folders.entries())
      await expectSameOutputs(await (at < 2 ? withHead : loadLuke)(folder), found[at]);
    // Before it was saved, this one had BERT's positions, and no markers for the last case.
    const states = await statesOf(fromBert, found[0].cases.slice(0, 3), device);
    expect(largestGap(states, found[0].tensors.get('states').slice(0, states.length))).toBeLessThan(1e-4);
  },
  600_000,
);
