import fc from 'fast-check';
import { Random } from 'keplm/core';
import { documentOfRecord } from 'keplm/corpus';
import { Encoder, wordPieceTokenizer } from 'keplm/encoder';
import { scratchFile } from 'keplm/testing';
import { Framer, PlainBackbone, readExamples } from '..';
import { docRelation } from './doc-relation';
import { distanceBucket, rowOf } from './doc-relation-head';
import { bestThreshold, factMetrics } from './doc-relation-scores';

const mention = (from, to = from + 1) => ({ name: 'x', sent_id: 0, pos: [from, to] });
const fact = (head, relation, tail) => ({ head, relation, tail });
const record = {
  sents: ['ann a a a a new york a a a a a ann lee a bob'.split(' ')],
  vertexSet: [[mention(0), mention(12, 14)], [mention(5, 7)], [mention(15)]],
  labels: [
    { h: 0, r: 'in', t: 1 },
    { h: 0, r: 'in', t: 1 },
    { h: 2, r: 'in', t: 1 },
    { h: 0, r: 'met', t: 2 },
  ],
};
const document = documentOfRecord(record);

describe("DocRED's scores", () => {
  it('count a repeated fact once, and leave a correct one that training had out of Ign precision', () => {
    const found = [fact(0, 'in', 1), fact(2, 'in', 1), fact(1, 'in', 0), fact(0, 'in', 2)];
    const seen = new Set(['ann lee\tin\tnew york', 'new york\tin\tann']);
    // Two of four are right, of three facts. Without the familiar one, one of three is.
    const { f1, ignF1, precision, recall } = factMetrics([{ document, found }], seen);
    expect([precision, recall]).toEqual([2 / 4, 2 / 3]);
    expect(f1).toBeCloseTo(4 / 7, 12);
    expect(ignF1).toBeCloseTo(4 / 9, 12);
  });

  it('are the best at the tuned threshold, ties included', () => {
    const cells = fc.array(fc.tuple(fc.integer({ min: -5, max: 5 }), fc.boolean()), { minLength: 1 });
    const isBest = fc.property(cells, fc.nat(3), (all, unscored) => {
      const facts = [...all.keys()].filter((at) => all[at][1]);
      const gold = facts.length + unscored;
      const f1Above = (least) => {
        const found = all.filter(([score]) => score > least);
        return (2 * found.filter(([, isFact]) => isFact).length) / Math.max(1, found.length + gold);
      };
      const threshold = bestThreshold([{ scores: Float32Array.from(all, ([score]) => score), cells: facts }], gold);
      expect(f1Above(threshold)).toBeCloseTo(Math.max(...all.map(([score]) => f1Above(score - 0.5))), 12);
    });
    fc.assert(isBest, { seed: 1 });
  });
});

describe('a document longer than the encoder reads', () => {
  const tokenizer = wordPieceTokenizer('a ann lee bob new york'.split(' '));
  const sizes = { hidden_size: 8, intermediate_size: 8, num_hidden_layers: 1, num_attention_heads: 1 };
  async function itemOf(own, source = document) {
    const backbone = Object.assign(new PlainBackbone(Encoder.create(tokenizer, sizes, new Random(1))), own);
    const parts = { backbone, framer: await Framer.create(tokenizer, 9), random: new Random(1) };
    const task = docRelation.create({ ...parts, settings: { labels: ['in'], headRate: 1 } });
    return (await task.items([{ document: source, at: { file: 'long.json', line: 3 } }]))[0][0];
  }
  const wordsOf = (ids) => ids.map((id) => tokenizer.tokenOf(id)).join(' ');
  const partsOf = ({ data }, words) => data.parts.map(({ entity, share }, at) => [words[at], entity, share]);

  it('has each piece of each mention read once, and every pair scored', async () => {
    const item = await itemOf();
    const words = item.frames.flatMap(({ ids, read }) => read.map((at) => wordsOf([ids[at]])));
    expect(partsOf(item, words)).toEqual([
      ['ann', 0, 1 / 2],
      ['new', 1, 1 / 2],
      ['york', 1, 1 / 2],
      ['ann', 0, 1 / 4],
      ['lee', 0, 1 / 4],
      ['bob', 2, 1],
    ]);
    expect(item).toMatchObject({ rows: 6, windowed: true, data: { cells: [rowOf(0, 1, 3), rowOf(2, 1, 3)] } });
    // Ann's later mention is 3 before Bob.
    expect([rowOf(0, 2, 3), rowOf(2, 0, 3)].map((row) => item.data.buckets[row] - 9)).toEqual([2, -2]);
    expect([0, 1, 3, 4, -255, 256, 5000].map((distance) => distanceBucket(distance) - 9)).toEqual([
      0, 1, 2, 3, -8, 9, 9,
    ]);
  });

  it("has a backbone's own states for its mentions, where there are any", async () => {
    const item = await itemOf({ hasSpanStates: true });
    const words = item.frames.flatMap(({ ids, spans }) =>
      spans.map(({ start, end }) => wordsOf(ids.slice(start, end))),
    );
    expect(partsOf(item, words)).toEqual([
      ['ann', 0, 1 / 2],
      ['new york', 1, 1],
      ['ann lee', 0, 1 / 2],
      ['bob', 2, 1],
    ]);
  });

  it('is refused past the limit', async () => {
    const crowded = documentOfRecord({ ...record, vertexSet: new Array(129).fill([mention(0)]) });
    await expect(itemOf({}, crowded)).rejects.toThrow(/long.json:3: the document has 129 entities/);
  });
});

it('names the record that a file gets wrong', async () => {
  const read = (content, labelled = true) =>
    readExamples(docRelation, scratchFile('bad.json', content), { layout: {}, settings: {}, labelled });
  const after = (other) => JSON.stringify([record, { ...record, ...other }]);
  await expect(read(after({ labels: [{ h: 0, r: 'in', t: 3 }] }))).rejects.toThrow(/:1: in record 2, "t" is 3/);
  await expect(read(after({ labels: undefined }))).rejects.toThrow(/in record 2, "labels" is missing/);
  expect(await read(`\ufeff${after({ labels: undefined })}`, false)).toHaveLength(2);
  await expect(read('Ann met Bob.')).rejects.toThrow(/not JSON/);
});
