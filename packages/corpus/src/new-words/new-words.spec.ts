import fc from 'fast-check';
import { scratchFile } from 'keplm/testing';
import { discoverWords, readWordList } from '.';
import { StringTable } from '../string-table';

const all = { minCount: 1, keepShare: 1 };
const wordsIn = async (texts, options) => (await discoverWords(texts, options)).words.map(({ word }) => word);

/** Straight from the definitions, with every n-gram's neighbours in lists. */
function naive(text, minCount) {
  const pieces = text.split(/[， ]/).map((piece) => [...piece]);
  const total = pieces.flat().length;
  const seen = new Map();
  for (const piece of pieces)
    for (let start = 0; start < piece.length; start++)
      for (let end = start + 1; end <= Math.min(piece.length, start + 6); end++) {
        const gram = piece.slice(start, end).join('');
        seen.set(gram, [...(seen.get(gram) ?? []), [piece[start - 1] ?? Symbol(), piece[end] ?? Symbol()]]);
      }
  const p = (characters) => seen.get(characters.join('')).length / total;
  const entropy = (neighbours) =>
    [...new Set(neighbours)]
      .map((one) => neighbours.filter((each) => each === one).length / neighbours.length)
      .reduce((sum, share) => sum - share * Math.log2(share), 0);
  return [...seen].flatMap(([word, around]) => {
    const w = [...word];
    if (w.length < 2 || around.length < minCount) return [];
    const mi = Math.min(...w.slice(1).map((_, at) => Math.log2(p(w) / (p(w.slice(0, at + 1)) * p(w.slice(at + 1))))));
    const [left, right] = [0, 1].map((side) => entropy(around.map((pair) => pair[side])));
    return [{ word, figures: [around.length, mi + left + right, mi, left, right, mi / -Math.log2(p(w))] }];
  });
}

describe('new-word discovery', () => {
  it('scores "ab" in "xaby" and "zabw" as worked out by hand', async () => {
    // p(ab) = p(a) = p(b) = 2/8, and each side has two neighbours, once each.
    const { words, units } = await discoverWords(['xaby zabw'], { ...all, byCharacter: true });
    expect(units).toBe(8);
    expect(words[0]).toEqual({
      word: 'ab',
      count: 2,
      score: 4,
      mutualInformation: 2,
      leftEntropy: 1,
      rightEntropy: 1,
      npmi: 1,
    });
  });

  it('puts a name in varied contexts above its prefix, whose right entropy is 0', async () => {
    const texts = ['见', '问', '和', '向', '被'].map((before, at) => `${before}诸葛亮${'说笑走来去'[at]}`);
    const { words } = await discoverWords(texts, { keepShare: 1 });
    expect(words.map(({ word }) => word)).toEqual(['诸葛亮', '葛亮', '诸葛']);
    expect(words[2].rightEntropy).toBe(0);
    expect(words[0].score - words[2].score).toBeCloseTo(Math.log2(5), 6);
  });

  it('agrees with a naive count, and keeps the best', () =>
    fc.assert(
      fc.asyncProperty(
        fc.array(fc.constantFrom(...'甲甲甲乙乙丙𠮷， '), { maxLength: 120, size: 'max' }),
        fc.integer({ min: 1, max: 4 }),
        async (characters, minCount) => {
          const text = characters.join('');
          const expected = new Map(naive(text, minCount).map(({ word, figures }) => [word, figures]));
          const { words } = await discoverWords([text], { ...all, minCount });
          expect(words.map(({ word }) => word).sort()).toEqual([...expected.keys()].sort());
          const errors = words.flatMap(({ word, ...figures }) =>
            Object.values(figures).map((value, at) => Math.abs(value - expected.get(word)[at])),
          );
          expect(Math.max(0, ...errors)).toBeLessThan(1e-8);
          expect(words.map(({ score }) => score)).toEqual(words.map(({ score }) => score).sort((a, b) => b - a));
          const half = words.slice(0, Math.ceil(words.length / 2));
          expect((await discoverWords([text], { minCount, maxWords: 3 })).words).toEqual(half.slice(0, 3));
        },
      ),
      { seed: 1, numRuns: 40 },
    ));

  it('breaks ties by code point, and halves what the dictionary leaves', async () => {
    // In UTF-16 order, U+20BB7 would come before U+FA0E.
    const text = '𠮷田，\ufa0e山，丁丙，甲乙';
    expect(await wordsIn([text], all)).toEqual(['丁丙', '甲乙', '\ufa0e山', '𠮷田']);
    const dictionary = new StringTable();
    ['丁丙', '甲乙'].forEach((word) => dictionary.intern(word));
    expect(await wordsIn([text], { minCount: 1, dictionary })).toEqual(['\ufa0e山']);
  });

  it('leaves out what is below the normalised threshold', async () => {
    // 丁 also occurs alone, so 丙丁 has log2(5/2) / log2(5) = 0.57.
    expect(await wordsIn(['甲乙，丙丁，丁'], { ...all, minNpmi: 0.6 })).toEqual(['甲乙']);
  });

  it('counts whole words in spaced scripts, within a line', async () => {
    const texts = ['in New  York, New York is', 'New\nYork', '买A股，A股涨', 'Sa\u0303o Paulo; Sa\u0303o Paulo'];
    const { words } = await discoverWords(texts, { ...all, minCount: 2 });
    expect(Object.fromEntries(words.map(({ word, count }) => [word, count]))).toEqual({
      'New York': 2,
      A股: 2,
      'Sa\u0303o Paulo': 2,
    });
  });

  it('refuses settings that make no sense, and stops when asked', async () => {
    await expect(discoverWords([], { keepShare: 2 })).rejects.toThrow(/--keep-share cannot be 2/);
    await expect(discoverWords(['甲乙'], { ...all, signal: AbortSignal.abort() })).rejects.toThrow(/stopped/);
  });
});

it('reads the word at the start of each line, however the list was saved', async () => {
  const lines = ['\ufeff北京', '', '上海 345 ns', '广州\t义原\t地方', '深圳,9', '"A, B",2', ' Apollo  11 ', '北京'];
  const words = await readWordList(scratchFile('words.txt', lines.join('\r\n')));
  expect(Array.from({ length: words.length }, (_, at) => words.get(at))).toEqual([
    '北京',
    '上海',
    '广州',
    '深圳',
    'A, B',
    'Apollo 11',
  ]);
  await expect(readWordList(scratchFile('none.txt', '\n'))).rejects.toThrow(/none.txt: this file holds no words/);
});
