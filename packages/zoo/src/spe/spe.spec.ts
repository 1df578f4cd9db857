import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import { Random } from 'keplm/core';
import { plainDocument } from 'keplm/corpus';
import { Encoder, wordPieceTokenizer } from 'keplm/encoder';
import { crossEntropy, hostTensor, openDevice, Optimizer, Parameter } from 'keplm/engine';
import { Framer } from 'keplm/tasks';
import { expectClose } from 'keplm/testing';
import { centred } from './centring';
import { contrastLogits, KeyQueues, keysOf } from './contrast';
import { speMethod } from './method';
import { TokenHead } from './modules';
import { momentumFor, reachFor, SPE_DEFAULTS } from './settings';
import { drawSpans, drawViews, reordered } from './views';

const numbers = (length) => Array.from({ length }, (_, at) => at);
const MASK = -1;
let device;
beforeAll(async () => (device = await openDevice({ threads: 1 })));
afterAll(() => device.dispose());

describe('an example', () => {
  it('orders the first word, the inner words and the last in six ways', () => {
    const orders = numbers(6).map((order) => reordered([...'abcd'], order).join(''));
    expect(orders).toEqual(['abcd', 'adbc', 'bcad', 'bcda', 'dabc', 'dbca']);
  });

  it('has spans of 1 to 10 words, each length four fifths as likely as the one before', () => {
    const random = new Random(0);
    const lengths = numbers(5000).flatMap(() => drawSpans(1e6, random).map(({ start, end }) => end - start));
    const shares = numbers(12).map((length) => lengths.filter((each) => each === length).length / lengths.length);
    expectClose(shares, [0, ...numbers(10).map((at) => (0.2 * 0.8 ** at) / (1 - 0.8 ** 10)), 0], 0.012);
    expect(drawSpans(1, random)).toBeUndefined();
  });

  it('shows or asks for each piece in one view alone, and asks only for later pieces', () => {
    const sizes = fc.array(fc.integer({ min: 1, max: 4 }), { minLength: 2, maxLength: 70, size: 'max' });
    const property = fc.property(sizes, fc.nat(), (sizes, seed) => {
      // A piece's id is ten times its word's number, plus its rank.
      const words = sizes.map((size, word) => numbers(size).map((rank) => 10 * word + rank));
      const views = drawViews({ before: [1001], words, after: [1002] }, MASK, new Random(seed));
      const [{ parts, firsts }] = views;
      expect([0, ...parts.map(({ end }) => end)]).toEqual([...parts.map(({ start }) => start), words.length]);
      const shuffles = views.flatMap((view) => view.shuffles);
      expect(shuffles).toHaveLength(Math.min(2, parts.filter(({ start, end }) => end - start > 2).length));
      const byPart = parts.map(({ start, end }, at) => {
        const shuffle = shuffles.find(({ part }) => part === at);
        return shuffle ? reordered(words.slice(start, end), shuffle.order) : words.slice(start, end);
      });
      views.forEach(({ ids, pieces, shuffles }, side) => {
        const shows = (part) => part % 2 !== side;
        const restored = [...ids];
        for (const { first, rank, id } of pieces) {
          expect([rank > 0, ids[first], ids[first + rank]]).toEqual([true, id - rank, MASK]);
          restored[first + rank] = id;
        }
        expect(restored).toEqual([
          1001,
          ...byPart.flatMap((own, part) => own.flat().map((id) => (shows(part) ? id : MASK))),
          1002,
        ]);
        expect(shuffles.every(({ part }) => shows(part))).toBe(true);
      });
      expect(firsts.map((first) => Math.max(...views.map(({ ids }) => ids[first])) % 10)).toEqual(words.map(() => 0));
      const [asked, all] = [views.flatMap(({ pieces }) => pieces).length, words.flat().length];
      const wanted = Math.min(20, Math.ceil(0.15 * all), all - words.length);
      expect(asked >= wanted && asked < wanted + 3).toBe(true);
    });
    fc.assert(property, { seed: 1, numRuns: 25 });
  });
});

describe('the contrast', () => {
  it("has keys that tell nothing of their step: what a side's vectors share is taken out", () => {
    // Two sentences. Their spans lie (3, 4) either way from a mean, and their contexts (0, 2).
    const vectors = (drift) => [
      [drift + 3, 4],
      [1, 2 - drift],
      [drift - 3, -4],
      [1, -2 - drift],
    ];
    const keys = (drift, raw) =>
      keysOf(
        vectors(drift).map((each) => Float32Array.from(each)),
        raw,
      ).flatMap((key) => [...key]);
    for (const drift of [0, 50]) expectClose(keys(drift, false), [0.6, 0.8, 0, 1, -0.6, -0.8, 0, -1]);
    expectClose(keys(50, true), [3, 4, 0, 2, -3, -4, 0, -2]);
  });

  it('centres queries by side, leaves padding out, and keeps a query that is alone', async () => {
    const program = device.compile(({ vectors, sides }) => ({ queries: centred(vectors, sides) }));
    const vectors = hostTensor(Float32Array.of(2, 8, 7, 100), [4, 1]);
    const sides = hostTensor(Float32Array.of(1, 0, 0, 1, 1, 0, 0, 0), [4, 2]);
    expectClose((await program.run({ vectors, sides })).queries, [2 - 9 / 3, 8 - 8 / 2, 7 - 9 / 3, 100]);
  });

  it("has a momentum that suits the run's length, and negatives from the steps that it leaves fresh", () => {
    const budgets = [{ steps: 20 }, { steps: 200 }, { epochs: 2 }, { steps: 400_000 }, { steps: 20, momentum: 0.5 }];
    const found = budgets.map((budget) => momentumFor({ ...SPE_DEFAULTS, ...budget }, 8000));
    expectClose(found, [0.9, 0.95, 0.99, 0.999, 0.5]);
    expect(found.map((momentum) => reachFor(SPE_DEFAULTS, momentum) / 16)).toEqual([1, 2, 10, 100, 1]);
  });

  it('costs ln(Q + 1) where the positive and Q negatives score alike, and nothing while the queues are empty', async () => {
    const queues = new KeyQueues(5, 2, 1);
    const keys = numbers(4).map(() => Float32Array.of(3000));
    const program = device.compile((feeds) => {
      const logits = contrastLogits(feeds.positives, feeds, queues.keys.read(), 0.2);
      return { loss: crossEntropy(logits, tf.zerosLike(feeds.groups)) };
    });
    for (const queued of [0, 2, 4, 5, 5]) {
      const sides = {
        positives: hostTensor(Float32Array.of(3000, 3000), [2, 1]),
        groups: hostTensor(Int32Array.of(0, 1)),
      };
      const { loss } = await program.run({ ...sides, biases: queues.push(keys) });
      expectClose(loss, [Math.log(queued + 1), Math.log(queued + 1)]);
    }
  });

  it("takes as negatives the other view's latest keys, and none of the step's own", () => {
    const queues = new KeyQueues(3, 2, 1);
    // Sentence n has the key n for its spans and -n for its context.
    const push = (...sentences) =>
      queues.push(sentences.flatMap((n) => [Float32Array.of(n), Float32Array.of(-n)])).data;
    const biases = [[1, 2], [3], [4, 5], [6, 7]].map((step) => push(...step)).at(-1);
    const { data } = queues.keys;
    const negatives = (side) => [...data.filter((_, row) => biases[side * data.length + row] === 0).sort()];
    expect([negatives(0), negatives(1)]).toEqual([
      [-5, -4, -3],
      [3, 4, 5],
    ]);
  });
});

describe('the model', () => {
  const tokenizer = wordPieceTokenizer(['a', 'b', 'c', '##x']);
  const sizes = { hidden_size: 8, intermediate_size: 8, num_hidden_layers: 1, num_attention_heads: 1 };
  const encoder = Encoder.create(tokenizer, sizes, new Random(1));

  it("tells a later piece from its word's first state, and from no other", async () => {
    const states = new Parameter('states', [4, 8]).fillNormal(new Random(2), 1);
    const head = new TokenHead(encoder.bert, new Random(3));
    const program = device.compileTraining((feeds) => ({
      loss: tf.sum(crossEntropy(head.logits(states.read(), feeds), feeds.labels)),
    }));
    const [firsts, ranks, labels] = [1, 2, 3].map((value) => hostTensor(Int32Array.of(value)));
    await program.run({ firsts, ranks, labels, weights: hostTensor(Float32Array.of(1)) }, new Random(4));
    const gradient = states.gradient.toArray();
    expect(numbers(4).map((row) => gradient.subarray(8 * row, 8 * row + 8).some(Boolean))).toEqual([
      false,
      true,
      false,
      false,
    ]);
  });

  it('starts the momentum copy equal, gives it no gradient, and moves it by the formula', async () => {
    const training = { length: 4, get: () => plainDocument('a bx c a cx b') };
    const settings = { ...SPE_DEFAULTS, seed: 0, batchSize: 2, maxLength: 16, batchTokens: 64, momentum: 0.75 };
    const framer = await Framer.create(tokenizer, 16);
    const method = speMethod({ encoder, framer, training, valid: training, settings, device });
    const valuesOf = ({ parameters }) => Float32Array.from(parameters.flatMap(({ data }) => [...data.subarray(0, 50)]));
    const start = valuesOf(method.tower);
    const optimizer = new Optimizer(method.parameters, { kind: 'adam' });
    const [first, second] = method.epoch(new Random(0));
    const [pass] = await first.build(new Random(1));
    expect(valuesOf(method.follower)).toEqual(start);
    await device.compileTraining(method.losses).run(pass, new Random(2));
    expect(method.follower.parameters.some(({ gradient }) => gradient.isOnHost)).toBe(false);
    optimizer.update(1, 0.1);
    await second.build(new Random(3));
    const trained = valuesOf(method.tower);
    expect(trained).not.toEqual(start);
    expectClose(
      valuesOf(method.follower),
      start.map((value, at) => 0.75 * value + 0.25 * trained[at]),
      1e-6,
    );
  });
});
