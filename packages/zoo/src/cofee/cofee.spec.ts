import fc from 'fast-check';
import { Random } from 'keplm/core';
import { Encoder, wordPieceTokenizer } from 'keplm/encoder';
import { openDevice } from 'keplm/engine';
import { Boundaries, Framer } from 'keplm/tasks';
import { expectClose } from 'keplm/testing';
import { answerCount, answersIn, AnswerTableWriter } from './answer-table';
import { clusterWeights, fitClusters, kMeans, unitLength, whiteningOf } from './clusters';
import { roundSize } from './method';
import { CofeeModel } from './model';
import { answersAbove, Reader } from './reader';
import { sentenceOf } from './sentences';

const boundariesOf = (starts, ends) => {
  const boundaries = new Boundaries(12);
  for (const [word, probability] of Object.entries(starts)) boundaries.starts[word] = probability;
  for (const [word, probability] of Object.entries(ends)) boundaries.ends[word] = probability;
  return boundaries;
};

describe('decoding', () => {
  it('pairs each start with the nearest end at or after it, and drops a start that has none', () => {
    expect(boundariesOf({ 2: 1, 7: 1, 9: 1 }, { 3: 1, 7: 1 }).spans()).toEqual([
      { start: 2, end: 4 },
      { start: 7, end: 8 },
    ]);
  });

  it('self-picks at 0.1 a span of probability 0.2, and not one of 0.05', () => {
    const boundaries = [boundariesOf({}, {}), boundariesOf({ 1: 0.05, 5: 0.2 }, { 2: 0.05, 6: 0.2 })];
    expect(answersAbove(boundaries, 0.1)).toEqual([{ start: 5, end: 7, query: 1 }]);
    expect(answersAbove(boundaries)).toEqual([]);
  });
});

describe('sentences', () => {
  it('divides words at the ends of a mention, and leaves out a mention with no type', () => {
    const mentions = [
      [0, 5],
      [10, 19],
      [23, 27],
    ].map(([start, end]) => ({ start, end, entity: 0 }));
    const typeOf = (text) => ['St. Louis', 'Roman'].indexOf(text);
    expect(sentenceOf({ text: 'Romans in St. Louis or Lima', mentions, entities: [{}] }, typeOf)).toEqual({
      words: ['Roman', 's', 'in', 'St', '.', 'Louis', 'or', 'Lima'],
      answers: [
        { start: 0, end: 1, query: 1 },
        { start: 3, end: 6, query: 0 },
      ],
    });
  });

  it("reads back each sentence's answers from a table", () => {
    const answer = fc.record({
      start: fc.nat(99),
      end: fc.nat(99),
      query: fc.nat(9),
      cluster: fc.option(fc.nat(9), { nil: undefined }),
    });
    const property = fc.property(fc.array(fc.array(answer)), (all) => {
      const writer = new AnswerTableWriter(all.length);
      for (const answers of all) writer.add(answers);
      expect(all.map((_, at) => answersIn(writer.table, at))).toEqual(all);
      expect(answerCount(writer.table)).toBe(all.flat().length);
    });
    fc.assert(property, { seed: 1, numRuns: 30 });
  });

  it('divides a stage into rounds of at least one pass, the last of which has no end of its own', () => {
    expect([roundSize(500, 5, 100), roundSize(5000, 5, 100), roundSize(140, 5, 100), roundSize(5000, 1, 100)]).toEqual([
      100, 1000, 0, 0,
    ]);
  });
});

describe('clusters', () => {
  const random = new Random(1);
  const dot = (a, b) => a.reduce((sum, value, at) => sum + value * b[at], 0);

  it('whitens to zero mean and identity covariance on as many axes as the rank, then scales rows to 1', () => {
    const features = Array.from({ length: 64 }, () => {
      const [a, b, c] = [random.normal(), 5 * random.normal(), random.normal()];
      return Float32Array.of(a + 3, a + b, c - b, 2 * a + c, 7);
    });
    const points = features.map(whiteningOf(features));
    const axes = points[0].map((_, axis) => points.map((point) => point[axis]));
    expectClose(
      axes.map((axis) => axis.reduce((a, b) => a + b) / 64),
      [0, 0, 0],
      1e-6,
    );
    expectClose(
      axes.flatMap((a) => axes.map((b) => dot(a, b) / 64)),
      [1, 0, 0, 0, 1, 0, 0, 0, 1],
      1e-6,
    );
    for (const point of points.map(unitLength)) expect(dot(point, point)).toBeCloseTo(1, 10);
  });

  it('gives twice the weight to a cluster of half the variance, and a finite one to a cluster of none', () => {
    const features = [
      [1, -1],
      [-1, 1],
      [2, 0],
      [0, -2],
      [3, 3],
    ];
    expect([...clusterWeights(features, [0, 0, 1, 1, 2], 4)]).toEqual([1, 0.5, 1e6, 0]);
  });

  it('restarts a cluster that begins on a copy of another', () => {
    const points = [...new Array(8).fill([0]), [5], [9]];
    for (let seed = 0; seed < 5; seed++) expect(kMeans(points, 3, new Random(seed)).flat().sort()).toEqual([0, 5, 9]);
  });

  it('takes fewer spans than clusters', () => {
    const { clusterOf, weights } = fitClusters([Float32Array.of(1, 3)], 3, random);
    expect([clusterOf([0, 0]), ...weights]).toEqual([0, 1, 0, 0]);
  });
});

describe('the model', () => {
  const tokenizer = wordPieceTokenizer('ann saw new york ##er ##s who where'.split(' '));
  const sizes = {
    hidden_size: 8,
    intermediate_size: 8,
    num_hidden_layers: 1,
    num_attention_heads: 2,
    hidden_dropout_prob: 0,
    attention_probs_dropout_prob: 0,
  };
  const encoder = Encoder.create(tokenizer, sizes, new Random(1));
  const sentence = {
    words: ['Ann', 'saw', 'New', 'Yorkers'],
    answers: [
      { start: 0, end: 1, query: 0, cluster: 0 },
      { start: 2, end: 4, query: 1, cluster: 1 },
    ],
  };
  const list = { length: 1, get: () => sentence };
  let device, framer, queries, model, questions;
  const modelOf = (length) => {
    const made = new CofeeModel(encoder, framer, { rows: 1, length }, 2, new Random(2));
    for (const layer of [made.head, made.clusterHead]) layer.parameters[0].fillNormal(new Random(3), 1);
    return made;
  };
  async function lossesOf(model, weights, lossWeights) {
    const program = device.compileTraining((batch) => model.losses(batch), lossWeights);
    const sums = {};
    for (const batch of model.batches(questions, weights))
      for (const [name, loss] of Object.entries(await program.run(batch, new Random(0))))
        sums[name] = (sums[name] ?? 0) + loss;
    return sums;
  }
  const read = async (model) => (await new Reader(model, device).ask(list, queries, '', {}).next()).value.boundaries;

  beforeAll(async () => {
    device = await openDevice({ threads: 1 });
    for (const parameter of encoder.bert.layers[0].parameters)
      if (parameter.shape.length > 1) parameter.fillNormal(new Random(4), 0.5);
    framer = await Framer.create(tokenizer, 10);
    queries = await framer.split(['who', 'where']);
    // Each question then fills a pass.
    model = modelOf(10);
    questions = await model.questions([sentence], queries);
  });
  afterAll(() => device.dispose());

  it("makes an input for each type, and pools through a span's last piece", async () => {
    expect(questions.map(({ ids }) => ids.map((id) => tokenizer.tokenOf(id)).join(' '))).toEqual(
      ['who', 'where'].map((query) => `[CLS] ${query} [SEP] ann saw new york ##er ##s [SEP]`),
    );
    expect(questions[1]).toMatchObject({
      segmentIds: [0, 0, 0, 1, 1, 1, 1, 1, 1, 1],
      firsts: [3, 4, 5, 6],
      answers: [{ tokens: { start: 5, end: 9 } }],
    });
    const [who, where] = await read(model);
    who.starts.forEach((probability, word) => expect(probability).not.toBe(where.starts[word]));
  });

  it("has the mean cross-entropy of the sentence's words, whatever the padding", async () => {
    const [boundaries, padded] = [await read(model), await read(modelOf(32))];
    const loss = (side, words) =>
      -boundaries
        .flatMap((each, query) => Array.from(each[side], (p, word) => Math.log(word === words[query] ? p : 1 - p)))
        .reduce((a, b) => a + b) / 8;
    for (const each of [model, modelOf(32)])
      expectClose(Object.values(await lossesOf(each)), [loss('starts', [0, 2]), loss('ends', [0, 3])], 1e-3);
    padded.forEach(({ starts, ends }, query) =>
      expectClose([...starts, ...ends], [...boundaries[query].starts, ...boundaries[query].ends], 1e-5),
    );
  });

  it('weighs the cluster loss of each span by its share of the weights, over all the passes of a step', async () => {
    const pooled = (await new Reader(model, device).pool(list, queries, '', {}).next()).value;
    const [first, second] = pooled.map(
      ({ cluster, clusterLogits: z }) => Math.log(Math.exp(z[0]) + Math.exp(z[1])) - z[cluster],
    );
    for (const weights of [Float32Array.of(1, 3), Float32Array.of(50, 150)])
      expect((await lossesOf(model, weights)).cluster).toBeCloseTo((first + 3 * second) / 4, 4);
  });

  it("with no cluster weight has half the second stage's loss, and gives the cluster head no gradient", async () => {
    const own = modelOf(10);
    const moved = () => own.clusterHead.parameters[0].gradient.toArray().some(Boolean);
    const [typing, fine] = [await lossesOf(own), await lossesOf(own, Float32Array.of(1, 1), { cluster: 0 })];
    expectClose([fine.start, fine.end], [typing.start / 2, typing.end / 2], 1e-6);
    expect(moved()).toBe(false);
    await lossesOf(own, Float32Array.of(1, 1), { cluster: 0.001 });
    expect(moved()).toBe(true);
  });
});
