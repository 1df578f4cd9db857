import * as tf from '@tensorflow/tfjs';
import { Random } from 'keplm/core';
import { plainDocument } from 'keplm/corpus';
import { Encoder, HeadLayout, Packer, wordPieceTokenizer } from 'keplm/encoder';
import { hostTensor, ReferenceDevice } from 'keplm/engine';
import { Framer } from 'keplm/tasks';
import { expectClose } from 'keplm/testing';
import { EntityAttention, EntityBertBackbone, entityBertMethod, Lexicon } from '.';
import { buildPasses } from './batches';

const [HIDDEN, LAYERS] = [8, 2];
const device = new ReferenceDevice();
const tokenizer = wordPieceTokenizer([...'甲乙丙丁@#', 'new', 'york', '▁']);
const sizes = {
  hidden_size: HIDDEN,
  intermediate_size: 8,
  num_hidden_layers: LAYERS,
  num_attention_heads: 1,
  max_position_embeddings: 32,
};
const lexicon = new Lexicon(['甲乙', '甲乙丙', 'New York']);
const evaluate = async (feeds, model) => [
  ...(await device.compile((tensors) => ({ value: model(tensors) })).run(feeds)).value,
];

function modelWith(share) {
  const encoder = Encoder.create(tokenizer, sizes, new Random(1));
  const attention = new EntityAttention(encoder.bert, lexicon, share).install();
  for (const parameter of attention.parameters) parameter.fillNormal(new Random(2, parameter.name.length), 0.5);
  return { encoder, attention };
}

describe('matching', () => {
  /** Each token is `start-end`, or `▁start-end` for a lone word-start mark. */
  function namesOf(names, text, tokens) {
    const places = tokens.split(' ');
    const spans = places.map((place) => place.match(/\d+/g).map(Number)).map(([start, end]) => ({ start, end }));
    const ids = places.map((place) => tokenizer.idOf(place[0] === '▁' ? '▁' : '甲'));
    return new Lexicon(names).match(text, ids, spans, tokenizer).map((id) => names[id - 1] ?? '');
  }

  it.each([[['AB', 'ABC']], [['ABC', 'AB']]])('takes the longest name, up to the last token, given %j', (names) => {
    const tokens = '0-0 0-1 1-2 2-3 3-4 4-5 5-6 6-7 0-0';
    expect(namesOf(names, 'ABCABAB', tokens)).toEqual(['', 'ABC', 'ABC', 'ABC', 'AB', 'AB', 'AB', 'AB', '']);
  });

  it('matches over pieces of several characters, and takes a shorter name where the longer ends inside one', () => {
    const names = ['北京', '北京大学'];
    expect(namesOf(names, '北京大学', '▁0-1 0-2 2-4')).toEqual(['', '北京大学', '北京大学']);
    expect(namesOf(names, '北京大学生', '0-2 2-5')).toEqual(['北京', '']);
    expect(namesOf(names, '在北京', '0-2 2-3')).toEqual(['', '']);
  });

  it("covers all of a character's byte-level tokens, and looks past a token's own space", () => {
    expect(namesOf(['北京'], '北京', '0-1 0-1 1-2 1-2')).toEqual(['北京', '北京', '北京', '北京']);
    expect(namesOf(['北京'], '北京人', '0-1 1-2 1-3')).toEqual(['', '', '']);
    expect(namesOf(['New York'], 'in New  York', '0-2 2-6 6-7 7-12')).toEqual(['', 'New York', '', 'New York']);
  });

  it("names the tokens of each text of a task's pair, and never a marker", async () => {
    const { encoder, attention } = modelWith(0.5);
    const framer = await Framer.create(tokenizer, 16);
    const [first, second] = await framer.split(['丁甲乙', 'New York丁']);
    const frames = [framer.whole([first, second]), framer.marked(first, [{ start: 2, end: 3 }])];
    expect(new EntityBertBackbone(encoder, attention).sequences(frames).map(({ names }) => names)).toEqual([
      [0, 0, 1, 1, 0, 3, 3, 0, 0],
      [0, 0, 1, 0, 1, 0, 0],
    ]);
  });
});

describe('entity attention', () => {
  const packer = new Packer({ rows: 1, length: 4 });
  packer.add({ ids: [2, 5, 6, 3] });
  const statesOf = (share, names) => {
    const { attention } = modelWith(share);
    const feeds = { inputs: packer.inputs(), names: hostTensor(Int32Array.from(names)) };
    return evaluate(feeds, ({ inputs, names }) => attention.encode(inputs, names));
  };

  it('is plain BERT with no name or no share, whatever the table holds', async () => {
    const { bert } = Encoder.create(tokenizer, sizes, new Random(1));
    const plain = await evaluate(packer.inputs(), (inputs) => bert.encode(inputs));
    expect(await statesOf(0.5, [0, 0, 0, 0])).toEqual(plain);
    expect(await statesOf(0, [0, 1, 1, 0])).toEqual(plain);
    expect(await statesOf(0.5, [0, 1, 1, 0])).not.toEqual(plain);
  });

  it.each([0.25, 1])('blends keys and values by a share of %d, and leaves queries alone', async (share) => {
    const { encoder, attention } = modelWith(share);
    const [names, random] = [[0, 2, 2], new Random(4)];
    const states = names.map(() => Array.from({ length: HIDDEN }, () => random.normal()));
    const dot = (a, b) => a.reduce((sum, value, at) => sum + value * b[at], 0);
    const times = ({ data }, x) => states[0].map((_, row) => dot(x, data.subarray(row * x.length)));
    const { projection } = encoder.bert.layers[0];
    for (const parameter of projection.parameters) parameter.fillNormal(random, 0.5);
    const own = (role, token) => {
      const [weight, bias] = projection.parameters.slice(2 * role);
      return times(weight, states[token]).map((value, at) => value + bias.data[at]);
    };
    const blended = (role, token) => {
      const fromName = times(attention.projections[role - 1], attention.table.data.subarray(2 * 64, 3 * 64));
      return own(role, token).map((value, at) => (names[token] ? (1 - share) * value + share * fromName[at] : value));
    };
    const feeds = {
      states: hostTensor(Float32Array.from(states.flat()), [3, HIDDEN]),
      names: hostTensor(Int32Array.from(names)),
    };
    const actual = await evaluate(feeds, ({ states, names }) => {
      const { logits, values } = projection.project(states, new HeadLayout(1, 3, 1), attention.context(names));
      return tf.concat([tf.reshape(logits, [-1]), tf.reshape(values, [-1])]);
    });
    const logits = names.flatMap((_, q) => names.map((_, k) => dot(own(0, q), blended(1, k)) / Math.sqrt(HIDDEN)));
    expectClose(actual, [...logits, ...names.flatMap((_, token) => blended(2, token))], 1e-5);
  });

  it('adds one table and two matrices a layer, and nothing to the plain encoder', () => {
    const { encoder, attention } = modelWith(0.5);
    const count = ({ parameters }) => parameters.reduce((sum, { size }) => sum + size, 0);
    expect(count(attention)).toBe(4 * 64 + 2 * LAYERS * HIDDEN * 64);
    expect(count(encoder)).toBe(count(Encoder.create(tokenizer, sizes, new Random(1))));
  });
});

describe('entity classification', () => {
  const settings = { maxLength: 16, batchTokens: 16, seed: 0, batchSize: 1 };
  const documents = [plainDocument('甲乙丙丁甲乙')];

  it('covers exactly the matched tokens, hidden or not, and never offers id 0', async () => {
    let hiddenInNames = 0;
    for (let seed = 0; seed < 5; seed++) {
      const [pass] = await buildPasses(documents, { lexicon, tokenizer, settings }, new Random(seed));
      const { names, positions, labels, weights, candidates, masked } = pass;
      expect([...names.data.subarray(0, 8)]).toEqual([0, 2, 2, 2, 0, 1, 1, 0]);
      expect([...positions.data.subarray(0, 5)]).toEqual([1, 2, 3, 5, 6]);
      expect([...labels.data.subarray(0, 5)].map((label) => candidates.data[label])).toEqual([2, 2, 2, 1, 1]);
      expectClose(weights.data, [0.2, 0.2, 0.2, 0.2, 0.2, 0, 0, 0]);
      expect([...candidates.data].sort()).toEqual([1, 2, 3]);
      hiddenInNames += masked.inputs.tokenIds.data.filter((id, at) => id === tokenizer.maskId && names.data[at]).length;
    }
    expect(hiddenInNames).toBeGreaterThan(0);
  });

  it("samples rivals from a large lexicon, beside the pass's own names", async () => {
    const large = new Lexicon([...Array.from({ length: 99 }, (_, at) => `name${at}`), '甲乙']);
    const [{ candidates }] = await buildPasses(documents, { lexicon: large, tokenizer, settings }, new Random(1));
    expect([candidates.data[0], new Set(candidates.data).size, candidates.data.includes(0)]).toEqual([100, 16, false]);
  });

  it('costs ln 3 among three names that look alike, and nothing where no token is matched', async () => {
    const { encoder, attention } = modelWith(0.5);
    attention.table.data.fill(0.1);
    const head = encoder.ensureMaskedLmHead(new Random(2), { message() {} });
    const training = { length: 1, get: () => documents[0] };
    const parts = { encoder, head, attention, training, valid: training, settings, device };
    const { losses } = await entityBertMethod(parts, new Random(3));
    const lossOf = async (text) => {
      const [pass] = await buildPasses([plainDocument(text)], { lexicon, tokenizer, settings }, new Random(1));
      return evaluate(pass, (batch) => tf.reshape(losses(batch).entity, [1]));
    };
    expectClose([...(await lossOf('丁甲乙')), ...(await lossOf('丁丙'))], [Math.log(3), 0], 1e-6);
  });
});
