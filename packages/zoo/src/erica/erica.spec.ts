import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import { Random } from 'keplm/core';
import { documentOfWords } from 'keplm/corpus';
import { Encoder, wordPieceTokenizer } from 'keplm/encoder';
import { crossEntropy, hostTensor, ReferenceDevice } from 'keplm/engine';
import { Framer } from 'keplm/tasks';
import { expectClose } from 'keplm/testing';
import { ERICA_DEFAULTS, ericaWindows, Exclusions } from '.';
import { BatchBuilder } from './batches';
import { contestFeeds, contestLogits, pairItems, relationContests, tailContest } from './contests';
import { readVectors } from './method';
import { RelationIndex } from './order';
import { PassageMaker } from './passages';

const HIDDEN = 8;
const device = new ReferenceDevice();
const tokenizer = wordPieceTokenizer('ann bob cy van lee met saw in new york rome born died and then .'.split(' '));
const sizes = { hidden_size: HIDDEN, intermediate_size: 8, num_hidden_layers: 1, num_attention_heads: 1 };
const { bert } = Encoder.create(tokenizer, sizes, new Random(1));
const settings = { ...ERICA_DEFAULTS, maxLength: 32 };
const wordsOf = (ids) => Array.from(ids, (id) => tokenizer.tokenOf(id)).join(' ');
const evaluate = async (feeds, model) =>
  (await device.compile((tensors) => ({ value: model(tensors) })).run(feeds)).value.slice();
const fact = (head, relation, tail) => ({ head, relation, tail });
const castOf = (entities, facts) => ({ entities, facts, withheld: new Set() });

/** Each entity is a list of its mentions, as [first word, last word]. */
function documentOf(text, entities, relations) {
  const document = documentOfWords(text.split(/(?<=\.) /).map((sentence) => sentence.split(' ')));
  const spanOf = ([first, last = first]) => ({ start: document.words[first].start, end: document.words[last].end });
  const mentions = entities.flatMap((own, entity) => own.map((words) => ({ ...spanOf(words), entity })));
  const named = entities.map(([first]) => ({ name: text.slice(spanOf(first).start, spanOf(first).end) }));
  return { ...document, entities: named, mentions: mentions.sort((a, b) => a.start - b.start), relations };
}
const story = (...relations) =>
  documentOf(
    'Ann met Bob . then Ann van Lee saw New York . Cy and Rome',
    [[[0], [5, 7]], [[2]], [[9, 10]], [[12]], [[14]]],
    relations,
  );

let passages, batches;
beforeAll(async () => {
  const names = { P19: 'born in', P20: 'died in' };
  passages = new PassageMaker(await Framer.create(tokenizer, settings.maxLength), (id) => names[id] ?? id);
  batches = new BatchBuilder(passages, tokenizer, settings);
});

const lossesOf = ({ vectors, contests }) =>
  tf.mul(crossEntropy(contestLogits(vectors, contests, 0.05), contests.answers), contests.weights);
const feedsOf = (rows, contests) => ({
  vectors: hostTensor(Float32Array.from(rows.flat()), [rows.length, rows[0].length]),
  contests: contestFeeds(contests, rows.length),
});
const lossOf = async (rows, contests) =>
  (await evaluate(feedsOf(rows, contests), lossesOf)).reduce((sum, loss) => sum + loss) / contests.length;

describe('the vectors', () => {
  it('of an entity is the mean of its mentions, however long, and of a pair its head then its tail', async () => {
    const [batch] = await batches.heldOut([story(fact(0, 'P19', 2), fact(2, 'P20', 0))], new Random(1));
    const states = await evaluate(batch, ({ masked }) => bert.encode(masked.inputs));
    const pairs = await evaluate(batch, (own) => readVectors(bert, own).vectors);
    // Word `n` is token `n + 1`.
    const pooled = (value) =>
      Array.from({ length: HIDDEN }, (_, at) => value((word) => states[(word + 1) * HIDDEN + at]));
    const ann = pooled((h) => (h(0) + (h(5) + h(6) + h(7)) / 3) / 2);
    const york = pooled((h) => (h(9) + h(10)) / 2);
    // Facts come before unrelated pairs.
    const [forth, back] = batch.pairs.data[0] === 0 ? [0, 1] : [1, 0];
    expectClose(pairs.subarray(forth * 2 * HIDDEN, (forth + 1) * 2 * HIDDEN), [...ann, ...york], 1e-5);
    expectClose(pairs.subarray(back * 2 * HIDDEN, (back + 1) * 2 * HIDDEN), [...york, ...ann], 1e-5);
  });

  it('count only by their direction', async () => {
    const contests = [{ anchor: 0, answer: 1, rivals: [2] }];
    // The cosines are 0.6 and 0.8.
    const expected = Math.log(1 + Math.exp((0.8 - 0.6) / 0.05));
    expect(
      await lossOf(
        [
          [1, 0],
          [3, 4],
          [4, 3],
        ],
        contests,
      ),
    ).toBeCloseTo(expected, 4);
    expect(
      await lossOf(
        [
          [7, 0],
          [0.3, 0.4],
          [40, 30],
        ],
        contests,
      ),
    ).toBeCloseTo(expected, 4);
  });
});

describe('entity discrimination', () => {
  it('counts the tail once, and no other true tail as a rival', async () => {
    const asked = fact(0, 'a', 1);
    const contests = [tailContest(castOf(5, [asked]), asked)];
    expect(await lossOf(new Array(5).fill([1, 2]), contests)).toBeCloseTo(Math.log(4), 4);
    expect(
      await lossOf(
        [
          [1, 0],
          [1, 0],
          [-1, 0],
          [-1, 0],
          [-1, 0],
        ],
        contests,
      ),
    ).toBeCloseTo(0, 6);
    expect(tailContest(castOf(5, [asked, fact(0, 'a', 2), fact(0, 'b', 3)]), asked).rivals).toEqual([3, 4]);
  });

  it('reads the question before the text, and the relation reaches the head through it', async () => {
    const [split] = await passages.split([story(fact(0, 'P19', 2))]);
    const { ids, mentions, question, segmentIds } = await passages.asking(split, new Random(1));
    expect(wordsOf(ids)).toMatch(/^\[CLS] born in ann \[SEP] ann met .* rome \[SEP]$/);
    expect(segmentIds).toBeUndefined();
    const spelled = mentions.map((spans) => spans.map(({ start, end }) => wordsOf(ids.slice(start, end))));
    expect(spelled).toEqual([['ann', 'ann van lee'], ['bob'], ['new york'], ['cy'], ['rome']]);
    expect(question).toEqual({ start: 1, end: 4, contest: { anchor: 0, answer: 2, rivals: [1, 3, 4] } });
    const headFor = async (relation) => {
      const [, batch] = await batches.heldOut([story(fact(0, relation, 2))], new Random(1));
      return (await evaluate(batch, (own) => readVectors(bert, own).vectors)).subarray(0, HIDDEN);
    };
    expect(await headFor('P19')).toEqual(await headFor('P19'));
    expect(await headFor('P19')).not.toEqual(await headFor('P20'));
  });

  it('drops a mention that the length cuts, and its facts', async () => {
    const short = new PassageMaker(await Framer.create(tokenizer, 12), String);
    const [split] = await short.split([story(fact(0, 'a', 1), fact(0, 'b', 2))]);
    expect(short.plain(split)).toMatchObject({ entities: 2, facts: [fact(0, 'a', 1)] });
    expect(await short.asking(split, new Random(1))).toBeUndefined();
  });
});

describe('relation discrimination', () => {
  it('couples pairs of one relation, against pairs without it, and never two that share a half', () => {
    const anyFact = fc.record({ head: fc.nat(3), relation: fc.constantFrom('a', 'b', 'c'), tail: fc.nat(3) });
    let seen = 0;
    const holds = fc.property(fc.array(fc.array(anyFact), { maxLength: 3 }), fc.nat(), (windows, seed) => {
      const random = new Random(seed);
      const items = windows.flatMap((facts, at) => pairItems(castOf(4, facts), 4 * at, random));
      const has = ({ head, tail }, relation) =>
        windows[head >> 2].some((own) => own.head === head % 4 && own.tail === tail % 4 && own.relation === relation);
      const contests = relationContests(items, 5, random);
      seen += contests.length;
      return contests.every(({ anchor, answer, rivals }) => {
        const { head, relation, tail } = items[anchor];
        const others = [answer, ...rivals].map((at) => items[at]);
        return (
          has(items[anchor], relation) &&
          rivals.length <= 5 &&
          others.every((other, at) => has(other, relation) === (at === 0) && other.head !== head && other.tail !== tail)
        );
      });
    });
    fc.assert(holds, { seed: 1 });
    expect(seen).toBeGreaterThan(100);
  });

  it('takes a pair that shares no sentence as an anchor, and loses ln(N + 1) among N equal negatives', async () => {
    const windows = [story(fact(1, 'a', 4)), story(fact(1, 'a', 4))];
    const items = (await passages.split(windows)).flatMap((split, at) =>
      pairItems(passages.plain(split), 5 * at, new Random(1)),
    );
    const contests = relationContests(items, 7, new Random(1));
    expect(contests.map(({ anchor }) => items[anchor].head).sort()).toEqual([1, 6]);
    expect(await lossOf(new Array(items.length).fill([1, 2]), contests)).toBeCloseTo(Math.log(8), 4);
  });

  it('loses nothing, with finite gradients, where all relations differ', async () => {
    const [batch] = await batches.training([story(fact(0, 'a', 1)), story(fact(0, 'b', 1))], new Random(1));
    const program = device.compileTraining((own) => ({
      loss: tf.sum(lossesOf({ ...own, ...readVectors(bert, own) })),
    }));
    expect(await program.run(batch, new Random(1))).toEqual({ loss: 0 });
    expect(bert.parameters.every(({ gradient }) => gradient.toArray().every(Number.isFinite))).toBe(true);
  });

  it('has an epoch visit every window once, in twos that share a relation', async () => {
    const windows = Array.from({ length: 41 }, (_, at) => story(fact(0, `r${at >> 1}`, 1)));
    const index = await RelationIndex.of({ length: 41, get: (at) => windows[at] });
    const order = [...index.order(new Random(1))];
    expect(order.toSorted((a, b) => a - b)).toEqual([...windows.keys()]);
    expect(order.slice(0, 40).every((window, at) => window >> 1 === order[at ^ 1] >> 1)).toBe(true);
    expect([...index.order(new Random(2))]).not.toEqual(order);
  });
});

describe('over many draws', () => {
  it('no token of a mention or of the question is hidden, and every other is', async () => {
    const hidden = new Set();
    for (let seed = 0; seed < 40; seed++) {
      for (const { masked } of await batches.heldOut([story(fact(0, 'P19', 2))], new Random(seed)))
        masked.labels.data.forEach((id, at) => masked.weights.data[at] > 0 && hidden.add(tokenizer.tokenOf(id)));
    }
    expect([...hidden].sort()).toEqual(['.', 'and', 'met', 'saw', 'then']);
  });

  it('an excluded pair is never a positive or a negative, in either order, and an excluded document is not read', async () => {
    const exclusions = new Exclusions();
    const later = documentOf('NEW YORK saw ann van lee', [[[0, 1]], [[3, 5]]], [fact(0, 'c', 1)]);
    exclusions.add({ ...later, title: 'Later' });
    const document = story(fact(0, 'a', 2), fact(0, 'a', 1));
    expect(ericaWindows({ ...document, title: 'Later' }, settings, exclusions)).toEqual([]);
    const windows = ericaWindows(document, settings, exclusions);
    const pairs = new Set();
    for (let seed = 0; seed < 10; seed++) {
      const [relation, entity] = await batches.heldOut(windows, new Random(seed));
      relation.pairs.data.forEach(
        (head, at, all) => at % 2 === 0 && head !== all[at + 1] && pairs.add(`${head} ${all[at + 1]}`),
      );
      expect([...entity.contests.entrants.data.subarray(0, 5)]).toEqual([0, 1, 0, 1, 1]);
    }
    expect(pairs.has('0 2') || pairs.has('2 0')).toBe(false);
    expect(pairs.size).toBeGreaterThan(15);
  });
});
