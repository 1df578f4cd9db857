import fc from 'fast-check';
import { Random } from 'keplm/core';
import { maskPassages, maskTokens, packAll, Packer, packTightly, trainTokenizer, wordPieceTokenizer } from '.';
import { positionsOf } from './testing/reference';

describe('packing', () => {
  it('places every text once, with its own positions, seeing itself and nothing else', () => {
    const sizes = fc.tuple(fc.integer({ min: 1, max: 3 }), fc.integer({ min: 1, max: 6 }));
    const property = fc.property(
      fc.array(fc.integer({ min: 1, max: 8 }), { maxLength: 20 }),
      sizes,
      (lengths, [rows, slots]) => {
        const texts = lengths.map((length, index) => ({ ids: new Array(length).fill(index + 1) }));
        const placed = [];
        for (const { packer, indexes } of packAll(texts, { rows, length: 8 }, slots)) {
          const { tokenIds, positionIds, mask } = packer.inputs();
          expect(indexes.length).toBeLessThanOrEqual(slots);
          packer.spans.forEach(({ start, length }, slot) => {
            expect([...tokenIds.data.subarray(start, start + length)]).toEqual(texts[indexes[slot]].ids);
            expect([...positionIds.data.subarray(start, start + length)]).toEqual([...new Array(length).keys()]);
          });
          const expected = mask.data.map((_, cell) => {
            const [from, to] = [cell >> 3, 8 * (cell >> 6) + (cell & 7)].map((position) => tokenIds.data[position]);
            return +(from > 0 && from === to);
          });
          expect(mask.data.join()).toBe(expected.join());
          placed.push(...indexes);
        }
        expect(placed.sort((a, b) => a - b)).toEqual([...lengths.keys()]);
      },
    );
    fc.assert(property, { seed: 1, numRuns: 50 });
  });

  it('packs tightly: every text once, within the limit, and with no empty row', () => {
    const lengths = fc.array(fc.integer({ min: 1, max: 100 }), { maxLength: 60 });
    const property = fc.property(lengths, fc.integer({ min: 1, max: 4 }), fc.nat(20), (lengths, rows, spare) => {
      const texts = lengths.map((length) => ({ ids: new Array(length).fill(1) }));
      const batches = [...packTightly(texts, { rows, length: 100 }, 1 + spare)];
      for (const { packer, indexes } of batches) {
        const { shape, spans } = packer;
        expect(shape.length <= 100 && shape.rows * shape.length <= rows * 100 && spans.length <= 1 + spare).toBe(true);
        expect(new Set(spans.map(({ start }) => Math.floor(start / shape.length))).size).toBe(shape.rows);
        expect(spans.map(({ length }) => length)).toEqual(indexes.map((index) => lengths[index]));
      }
      expect(batches.flatMap(({ indexes }) => indexes).sort((a, b) => a - b)).toEqual([...lengths.keys()]);
    });
    fc.assert(property, { seed: 1, numRuns: 30 });
  });

  it('chooses the rows that its texts fill', () => {
    const texts = new Array(10).fill({ ids: new Array(24).fill(1) });
    const shapes = Array.from(packTightly(texts, { rows: 8, length: 128 }), ({ packer }) => packer.shape);
    expect(shapes).toEqual([{ rows: 5, length: 48 }]);
  });

  it('gives each gap the longest text that fits', () => {
    const texts = [2, 3, 5, 6].map((length) => ({ ids: new Array(length).fill(1) }));
    expect([...packAll(texts, { rows: 1, length: 8 })].map(({ indexes }) => indexes)).toEqual([
      [3, 0],
      [2, 1],
    ]);
  });
});

describe('tokenizers', () => {
  it('cut a long text and keep its closing token, whatever other lengths are in use', async () => {
    const tokenizer = wordPieceTokenizer(['a']);
    const [[short], [long]] = await Promise.all([4, 6].map((length) => tokenizer.encode(['a '.repeat(1e6)], length)));
    expect([short.ids, long.ids]).toEqual([
      [2, 5, 5, 3],
      [2, 5, 5, 5, 5, 3],
    ]);
  });

  it('learn whole frequent words, spell out new ones, and learn the same each time', async () => {
    const texts = ['Walking walking walking dogs', 'talking dogs bark', 'constructor 你好'];
    const tokenizer = await trainTokenizer(texts, 200);
    const [known, novel] = await tokenizer.encode(['WALKING dogs', 'barking 好'], 20);
    expect(known.ids).toHaveLength(4);
    expect(novel.ids.slice(1, -1).some((id) => tokenizer.specialIds.has(id))).toBe(false);
    expect((await trainTokenizer(texts, 200)).files).toEqual(tokenizer.files);
    expect((await trainTokenizer(texts, 50)).size).toBe(50);
  });
});

describe('masking', () => {
  const tokenizer = wordPieceTokenizer(Array.from({ length: 1000 }, (_, at) => `w${at}`));

  it('picks 15% of ordinary tokens, of which it hides 80%, swaps 10% and keeps 10%', () => {
    const packer = new Packer({ rows: 400, length: 64 });
    while (packer.add({ ids: [2, ...Array.from({ length: 50 }, (_, at) => 10 + at), 3] }));
    const original = packer.inputs().tokenIds.data;
    const { inputs, positions, labels, weights } = maskTokens(packer, tokenizer, new Random(1));
    const picked = [...positions.data.filter((_, pick) => weights.data[pick] > 0)];
    expect(new Set(picked).size).toBe(0.15 * 400 * 50);
    expect(weights.data.reduce((sum, weight) => sum + weight)).toBeCloseTo(1, 4);
    expect(picked.every((position, pick) => original[position] >= 10 && labels.data[pick] === original[position])).toBe(
      true,
    );
    const ids = inputs.tokenIds.data;
    expect(Math.abs(picked.filter((position) => ids[position] === tokenizer.maskId).length / 3000 - 0.8)).toBeLessThan(
      0.025,
    );
    expect(
      Math.abs(picked.filter((position) => ids[position] === original[position]).length / 3000 - 0.1),
    ).toBeLessThan(0.02);
    const isPicked = new Set(picked);
    expect(
      positionsOf(packer.spans).every((position) => isPicked.has(position) || ids[position] === original[position]),
    ).toBe(true);
  });

  it.each([false, true])('reads long passages to their end, with whole words: %s', async (wholeWord) => {
    const pieces = wordPieceTokenizer(['a', '##b', '##c']);
    const passages = ['abc '.repeat(200), 'abc '.repeat(5)];
    const { passes, picks } = await maskPassages(passages, pieces, { rows: 2, length: 32 }, new Random(1), wholeWord);
    const labels = passes.flatMap(({ labels, weights }) => [
      ...labels.data.filter((_, pick) => weights.data[pick] > 0),
    ]);
    expect(labels).toHaveLength(picks);
    expect(picks / 615).toBeCloseTo(0.15, 1);
    expect(/^(567)+$/.test(labels.join(''))).toBe(wholeWord);
    expect(passes.flatMap(({ weights }) => [...weights.data]).reduce((sum, weight) => sum + weight)).toBeCloseTo(1, 5);
    // 600 tokens make 20 pieces of 30, and each piece has two special tokens, the first at position 0.
    const read = passes.flatMap(({ inputs }) => [...inputs.positionIds.data]).filter(Boolean);
    expect(read).toHaveLength(615 + 21);
  });

  it('gives no weight to anything when there is nothing to pick', () => {
    const packer = new Packer({ rows: 1, length: 8 });
    packer.add({ ids: [2, 1, 3] });
    expect([...maskTokens(packer, tokenizer, new Random(1)).weights.data]).toEqual([0, 0]);
  });
});
