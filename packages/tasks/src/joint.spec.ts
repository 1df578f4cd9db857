import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import { Random } from 'keplm/core';
import { hostTensor, openDevice, Parameter } from 'keplm/engine';
import { dataPath, describeWithData, expectClose, scratchFile } from 'keplm/testing';
import { PairEncoder, SPAN_WIDTH, SpanEncoder } from './heads/span-encoders';
import { layOutSpans } from './heads/span-layout';
import { readExamples } from './kinds';
import { joint, jointMetrics } from './kinds/joint';

const numbers = (length) => Array.from({ length }, (_, at) => at);
let device;
beforeAll(async () => (device = await openDevice({ threads: 1 })));
afterAll(() => device.dispose());

describe('the span encoder', () => {
  const [WORDS, WIDTH] = [40, 3];
  const random = new Random(1);
  const states = new Parameter('states', [WORDS, WIDTH]).fillNormal(random, 1);
  const encoder = new SpanEncoder('spans', WIDTH, 0);
  for (const parameter of encoder.parameters) parameter.fillNormal(random, 0.5);
  // The comparison is of what is pooled.
  encoder.block.apply = (x) => x;
  // Two sentences, of which the second takes every other row.
  const sentences = [numbers(WORDS), numbers(WORDS / 2).map((word) => 2 * word + 1)];

  /** The paper's definition: each width pads with as many zeros on both sides. */
  function plainly({ states: rows, start, end }) {
    const words = tf.gather(states.read(), tf.tensor1d(rows.slice(start, end), 'int32'));
    const pooled = [2, 3, 4].map((size, at) => {
      const padded =
        start === end
          ? tf.zeros([2 * size, WIDTH])
          : tf.pad(words, [
              [size, size],
              [0, 0],
            ]);
      // The last window is all zeros like the first, and a tie would count twice in the gradient.
      const windows = numbers(end === start ? 1 : end - start + size).map((from) => tf.slice(padded, from, size));
      const [weight, bias] = encoder.parameters.slice(2 * at).map((parameter) => parameter.read());
      const filters = tf.concat(tf.split(weight, size), 1);
      const x = tf.add(tf.matMul(tf.reshape(tf.stack(windows), [-1, size * WIDTH]), filters, false, true), bias);
      return tf.max(tf.mul(tf.mul(x, 0.5), tf.add(1, tf.erf(tf.div(x, Math.SQRT2)))), 0);
    });
    return tf.concat(pooled);
  }

  it('has the values and the gradients of a convolution over each span alone', async () => {
    const bounds = [
      [0, 14, 15],
      [0, 7, 7],
      [0, 13, 34],
      [1, 0, 2],
      [1, 13, 17],
    ];
    const spans = bounds.map(([sentence, start, end]) => ({ states: sentences[sentence], start, end }));
    const mix = new Parameter('mix', [spans.length, SPAN_WIDTH]).fillNormal(random, 1);
    const results = [];
    for (const vectors of [
      (layout) => tf.slice(encoder.apply(states.read(), layout), 0, spans.length),
      () => tf.stack(spans.map(plainly)),
    ]) {
      const program = device.compileTraining((layout) => ({ loss: tf.sum(tf.mul(vectors(layout), mix.read())) }));
      await program.run(layOutSpans(spans, WORDS), random);
      const watched = [mix, states, ...encoder.parameters.slice(0, 6)];
      // The gradient of `mix` is the vectors themselves.
      results.push(watched.map(({ gradient }) => gradient.toArray()));
      for (const { gradient } of watched) gradient.clear();
    }
    results[0].forEach((values, at) => expectClose(values, results[1][at], 1e-4));
  });

  it('pools each span over its own windows, whatever other spans share the batch', () => {
    const span = fc.tuple(fc.nat(1), fc.nat(WORDS), fc.nat(WORDS)).map(([sentence, ...ends]) => {
      const [start, end] = ends.map((at) => Math.min(at, sentences[sentence].length)).sort((a, b) => a - b);
      return { states: sentences[sentence], start, end };
    });
    const row = ({ data, shape: [, width] }, at) => [...data.subarray(at * width, (at + 1) * width)];
    const property = fc.property(fc.array(span, { maxLength: 20 }), (spans) => {
      const layout = layOutSpans(spans, WORDS);
      spans.forEach(({ states, start, end }, at) => {
        const padded = [0, 0, 0, 0, ...states.slice(start, end).map((state) => state + 1), 0, 0, 0, 0];
        const windows = row(layout.spans, at).flatMap((run) => row(layout.runs, run));
        expect(new Set(windows.map((window) => row(layout.windows, window).join()))).toEqual(
          new Set(numbers(padded.length - 3).map((from) => padded.slice(from, from + 4).join())),
        );
      });
    });
    fc.assert(property, { seed: 1, numRuns: 30 });
  });
});

it('mixes the five parts of a pair by shares that sum to 1, and tells equal parts apart by their places', async () => {
  const random = new Random(2);
  const encoder = new PairEncoder('pairs', 4, 0);
  for (const parameter of encoder.parameters) parameter.fillNormal(random, 0.1);
  const normal = (...shape) =>
    hostTensor(
      Float32Array.from({ length: shape[0] * shape[1] }, () => random.normal()),
      shape,
    );
  // Span 0 stands for the empty part.
  const parts = [0, 1, 0, 2, 0];
  const feeds = {
    spans: normal(3, SPAN_WIDTH),
    parts: hostTensor(Int32Array.from(parts), [1, 5]),
    sentences: normal(1, 4),
  };
  const program = device.compile((inputs) => ({ shares: encoder.attention(inputs), pair: encoder.apply(inputs) }));
  const { shares, pair } = await program.run(feeds);
  expect(new Set(shares).size).toBe(5);
  expect(shares.reduce((sum, share) => sum + share)).toBeCloseTo(1, 5);
  const mixed = (at) =>
    parts.reduce((sum, part, place) => sum + shares[place] * feeds.spans.data[part * SPAN_WIDTH + at], 0);
  expectClose(pair, numbers(SPAN_WIDTH).map(mixed));
});

it('scores a relation by its spans, label and direction, and a strict one by the types too', () => {
  const entities = (types) => [...types].map((type, start) => ({ type, start, end: start + 1 }));
  const relations = (...pairs) => pairs.map(([head, tail]) => ({ head, tail, type: 'r' }));
  const gold = { entities: entities('aaaa'), relations: relations([0, 1], [1, 2], [2, 3]) };
  const found = { entities: entities('baa'), relations: relations([0, 1], [1, 2], [2, 1], [0, 2]) };
  // Entities: 2 right of 3 found and 4 true. Relations: 2 right of 4 and 3, of which 1 with the right types.
  const { f1, entityF1, relationF1, strictRelationF1 } = jointMetrics([gold], [found]);
  expectClose([entityF1, relationF1, strictRelationF1, f1], [4 / 7, 4 / 7, 2 / 7, 3 / 7]);
});

describe('files for the joint task', () => {
  const readPath = (path, labelled = true) => readExamples(joint, path, { layout: {}, settings: {}, labelled });
  const read = (content, labelled) =>
    readPath(scratchFile('file', typeof content === 'string' ? content : JSON.stringify(content)), labelled);
  const words = ['New', 'York', 'made', 'Ann', '.'];
  const entities = [
    { start: 0, end: 2, type: 'LOC' },
    { start: 3, end: 4, type: 'PER' },
  ];
  const relations = [{ head: 1, tail: 0, type: 'born' }];
  const spert = {
    tokens: words,
    entities: entities.toReversed(),
    relations: [{ head: 0, tail: 1, type: 'born' }],
    orig_id: 'D_3',
  };
  const sciErc = {
    doc_key: 'D',
    sentences: [['Hi'], words],
    ner: [
      [],
      [
        [1, 2, 'LOC'],
        [4, 4, 'PER'],
      ],
    ],
    relations: [[], [[4, 4, 1, 2, 'born']]],
  };
  const mention = (sentence, pos, type) => ({ name: 'x', sent_id: sentence, pos, type });
  const docRed = {
    title: 'D',
    sents: [['Bob'], words],
    vertexSet: [[mention(1, [3, 4], 'PER')], [mention(1, [0, 2], 'LOC')], [mention(0, [0, 1], 'PER')]],
    labels: [
      { h: 0, t: 1, r: 'born' },
      { h: 2, t: 0, r: 'spouse' },
    ],
  };
  const lists = {
    articleId: 'D',
    sentText: words.join(' '),
    entityMentions: entities.map(({ start, end, type }) => ({ emId: type, offset: [start, end], label: type })),
    relationMentions: [{ em1Id: 'PER', em2Id: 'LOC', label: 'born' }],
  };

  it.each(Object.entries({ spert, sciErc, docRed, lists }))(
    'reads %s as sentences of one document',
    async (_, record) => {
      expect((await read([record])).at(-1)).toMatchObject({ group: 'D', words, entities, relations });
      expect((await read([record], false)).at(-1).words).toEqual(words);
    },
  );

  it("turns SemEval's directions into heads and tails, and Other into no relation", async () => {
    const text = '"<e1>New York</e1> made <e2>Ann</e2>."';
    const [first, second] = await read(`\ufeff1\t${text}\r\nborn(e2,e1)\r\nComment:\r\n\r\n2\t${text}\r\nOther\r\n`);
    expect(first).toMatchObject({ words, entities: entities.map((each) => ({ ...each, type: 'entity' })), relations });
    expect(second.relations).toEqual([]);
  });

  it('names the record and the cause of a fault', async () => {
    await expect(read([spert, { ...spert, entities: [{ start: 2, end: 9, type: 'X' }] }])).rejects.toThrow(
      /record 2, the end of an entity is 9/,
    );
    await expect(read([{ ...sciErc, ner: [] }])).rejects.toThrow(/names the mention 4,4/);
    await expect(read('New York made Ann.')).rejects.toThrow(/no entities are marked/);
  });

  describeWithData('public data', () => {
    it("finds two entities in each of SemEval's test sentences, and its 2,263 relations", async () => {
      const sentences = await readPath(dataPath('semeval2010-task8/TEST_FILE_FULL.TXT.gz'));
      const count = (key) => sentences.flatMap((sentence) => sentence[key]).length;
      expect([count('entities'), count('relations')]).toEqual([2 * 2717, 2263]);
    });
  });
});
