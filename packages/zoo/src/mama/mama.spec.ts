import fc from 'fast-check';
import { indexGraph, Random } from 'keplm/core';
import { Linker, parseMarkedText, plainDocument } from 'keplm/corpus';
import { Encoder, Packer, wordPieceTokenizer } from 'keplm/encoder';
import { ReferenceDevice } from 'keplm/engine';
import { expectClose } from 'keplm/testing';
import {
  AttentionReader,
  FactMerger,
  loadTagger,
  MAMA_DEFAULTS,
  matchSentence,
  PhraseCounts,
  sentencesToSearch,
} from '.';
import { searchPaths } from './search';

let tag;
beforeAll(async () => (tag = await loadTagger()));
const marked = (text) => parseMarkedText(text.replace(/[<>]/g, '[ENT]'));
const sentencesOf = (document, options) => [...sentencesToSearch(document, 1, { tag, maxLength: 256, ...options })];
const anchorsOf = ({ units }) => units.filter(({ role }) => role === 'anchor').map(({ id, name }) => id ?? name);
const withAttention = (sentence, valueAt) => ({
  ...sentence,
  attention: new Float32Array(sentence.units.length ** 2).map((_, at) => valueAt(at)),
});
const seeded = { seed: 1, numRuns: 40 };

describe('the search', () => {
  it('finds the paths of a worked example, reading attention down the columns', () => {
    const [sentence] = sentencesOf(marked('<Ada> wrote some <programs>'));
    const rows = [
      [0, 0, 0, 0],
      [0.3, 0, 0, 0],
      [0.1, 0.2, 0, 0],
      [0, 0.4, 0.1, 0],
    ];
    const found = (settings, valueAt = (at) => rows[at >> 2][at & 3]) =>
      matchSentence(withAttention(sentence, valueAt), { ...MAMA_DEFAULTS, ...settings }).map(
        ({ between, score }) => `${between.text} ${score.toFixed(2)}`,
      );
    expect(found({ beam: 1 })).toEqual(['wrote 0.70']);
    expect(found({})).toEqual(['wrote 0.70', 'wrote some 0.60', 'some 0.20']);
    expect(found({ perStep: true })).toEqual(['wrote 0.35', 'wrote some 0.20', 'some 0.10']);
    // Walking from "programs", a beam of one takes 0.4 first. Transposed, the walk from "Ada" takes 0.35 and misses it.
    rows[2][0] = 0.35;
    expect([found({ beam: 1 }), found({ beam: 1, transpose: true })]).toEqual([['some 0.45'], ['wrote 0.70']]);
  });

  it('equals the enumeration of all paths where the beam is unbounded, in either direction', () => {
    fc.assert(
      fc.property(fc.array(fc.boolean(), { maxLength: 6 }), fc.boolean(), fc.nat(), (isWord, backward, seed) => {
        const weight = (from, to) => new Random(seed, 10 * from + to).below(5);
        const [head, tail] = backward ? [isWord.length + 1, 0] : [0, isWord.length + 1];
        const words = isWord.flatMap((is, at) => (is ? [at + 1] : []));
        const subsets = (backward ? words.reverse() : words).reduce(
          (all, word) => [...all, ...all.map((own) => [...own, word])],
          [[]],
        );
        const expected = subsets.slice(1).map((words) => ({
          words,
          score: [...words, tail].reduce((sum, to, at) => sum + weight(words[at - 1] ?? head, to), 0),
        }));
        expected.sort(
          (a, b) =>
            b.score - a.score || a.words.length - b.words.length || a.words.join().localeCompare(b.words.join()),
        );
        expect(searchPaths(head, tail, (unit) => isWord[unit - 1], weight, { beam: Infinity })).toEqual(expected);
      }),
      seeded,
    );
  });

  it('gives adjacent words strictly between the anchors, and fewer at a higher threshold', () => {
    const part = fc.constantFrom('<Ada>', '<Bob>', '<New York>', 'in', 'in', 'met', ',');
    fc.assert(
      fc.property(fc.array(part, { maxLength: 10 }), fc.nat(), (parts, seed) => {
        const document = marked(`Yes. <Cy> met ${parts.join(' ')} <Rome>`);
        const random = new Random(seed);
        const graph = withAttention(sentencesOf(document)[0], () => random.next());
        const all = matchSentence(graph, MAMA_DEFAULTS);
        for (const { first, between, second, sentence } of all) {
          for (const { text, start, end } of [first, between, second])
            expect(document.text.slice(start, end)).toBe(text);
          expect(between.text).toMatch(/^(in|met)( in| met)*$/);
          expect([first.end < between.start, between.end < second.start, sentence]).toEqual([true, true, 2]);
        }
        expect(matchSentence(graph, { ...MAMA_DEFAULTS, threshold: 1.2 })).toEqual(
          all.filter(({ score }) => score >= 1.2),
        );
      }),
      seeded,
    );
  });
});

describe('anchors', () => {
  const linker = Linker.fromGraph(indexGraph({ train: [{ head: 'Q1', relation: 'in', tail: 'Q2' }] }), [
    { id: 'Q1', name: 'Ada Lovelace' },
  ]);
  const text = 'Ada Lovelace wrote the well-known programs in London.';

  it("are a text's own mentions, or else the store's names and noun chunks", () => {
    expect(sentencesOf(plainDocument(text)).map(anchorsOf)).toEqual([
      ['Ada Lovelace', 'well-known programs', 'London'],
    ]);
    expect(sentencesOf(plainDocument(text), { linker }).map(anchorsOf)).toEqual([
      ['Q1', 'well-known programs', 'London'],
    ]);
    expect(sentencesOf(marked('<Ada Lovelace> wrote programs in <London>'), { linker }).map(anchorsOf)).toEqual([
      ['Q1', 'London'],
    ]);
    expect(sentencesOf(plainDocument('Москва является столицей России')).map(anchorsOf)).toEqual([
      ['Москва', 'России'],
    ]);
  });

  it('have Chinese words between them', () => {
    const [{ units }] = sentencesOf(marked('<阿司匹林>可以缓解<头痛>。'));
    expect(units.filter(({ role }) => role === 'word').map(({ lemma }) => lemma)).toEqual(['可以', '缓解']);
  });

  it('keep their places in an overlong sentence, which is read in parts', () => {
    const document = marked('<Ada> met <Bob> and '.repeat(12));
    const parts = sentencesOf(document, { maxLength: 16 });
    const starts = parts.flatMap(({ offset, units }) =>
      units.filter(({ role }) => role === 'anchor').map(({ start }) => offset + start),
    );
    expect(parts.length).toBeGreaterThan(2);
    expect(starts).toEqual(document.mentions.map(({ start }) => start));
  });
});

describe('the attention graph', () => {
  it("is the block mean of the last layer's heads, alone or packed, from one encoding that changes no weight", async () => {
    const device = new ReferenceDevice();
    const tokenizer = wordPieceTokenizer('ada lee met bob in rome'.split(' '));
    const sizes = {
      hidden_size: 8,
      intermediate_size: 8,
      num_hidden_layers: 2,
      num_attention_heads: 2,
      max_position_embeddings: 32,
    };
    const encoder = Encoder.create(tokenizer, sizes, new Random(1));
    encoder.parameters.forEach((parameter, at) => parameter.fillNormal(new Random(at), 0.7));
    const weights = encoder.parameters.map(({ data }) => data.slice());
    const [sentence, other] = sentencesOf(marked('<Ada Lee> met <Bob>\n<Bob> met <Ada> in <Rome> in <Rome>'));
    const packer = new Packer({ rows: 1, length: 6 });
    packer.add((await tokenizer.encode([sentence.text], 32))[0]);
    const { heads } = await device
      .compile((inputs) => {
        const layers = [];
        encoder.bert.encode(inputs, { tap: ({ attention }) => layers.push(attention) });
        return { heads: layers[1] };
      })
      .run(packer.inputs());
    const units = [[1, 2], [3], [4]];
    const mean = (values) => values.reduce((sum, value) => sum + value) / values.length;
    const expected = units.flatMap((rows) =>
      units.map((columns) =>
        mean(rows.flatMap((row) => columns.flatMap((column) => [0, 36].map((head) => heads[head + 6 * row + column])))),
      ),
    );

    const reader = new AttentionReader(device, encoder, 32);
    expectClose((await reader.read([sentence]))[0].attention, expected);
    const encode = jest.spyOn(encoder.bert, 'encode');
    expectClose((await reader.read([other, sentence]))[1].attention, expected);
    expect(encode).toHaveBeenCalledTimes(1);
    expect(encoder.parameters.map(({ data }) => data)).toEqual(weights);
  });
});

describe('filtering and mapping', () => {
  const quote = (text) => ({ text, id: /^[A-Z]$/.test(text) ? text : undefined });
  const candidate = (line, score = 1) => {
    const [first, phrase, second] = line.split(' ');
    return { first: quote(first), between: quote(phrase), second: quote(second), phrase, score };
  };
  const train = ['A born X', 'B born Y', 'C born Z', 'A died Y', 'B wed X', 'C left X'].map((line) => {
    const [head, relation, tail] = line.split(' ');
    return { head, relation, tail };
  });
  function counted(lines, minPairs) {
    const counts = new PhraseCounts(minPairs, Linker.fromGraph(indexGraph({ train })));
    for (const line of lines) counts.add(candidate(line));
    return counts;
  }

  it('counts distinct pairs, not repeats', () => {
    const lines = ['a in x', 'a in x', 'a in x', 'a of x', 'b of x', 'A at X', 'A at X'];
    const frequent = (minPairs) => ['in', 'of', 'at'].filter((phrase) => counted(lines, minPairs).isFrequent(phrase));
    expect([1, 2, 3].map(frequent)).toEqual([['in', 'of', 'at'], ['of'], []]);
  });

  it('maps a phrase that two pairs and half of its known pairs support, in their direction', () => {
    const lines = ['A in X', 'B in Y', 'A in Y', 'A in Z', 'X saw A', 'Z saw C', 'A at X', 'A at X'];
    lines.push('A of X', 'B of Y', 'A of Y', 'B of X', 'C of X');
    expect(counted(lines, 1).mappings()).toEqual([
      { phrase: 'in', relation: 'born', reversed: false, support: 2, knownPairs: 3 },
      { phrase: 'saw', relation: 'born', reversed: true, support: 2, knownPairs: 2 },
    ]);
  });

  it('merges duplicates with the best score and every source, and keeps all three kinds', () => {
    const all = [
      ['A in X', 1],
      ['X saw A', 3],
      ['A in X', 2],
      ['a in x', 1],
      ['A of x', 1],
      ['a of x', 1],
      ['a rare x', 1],
    ].map((own) => candidate(...own));
    const mappings = [
      { phrase: 'in', relation: 'born' },
      { phrase: 'saw', relation: 'born', reversed: true },
    ];
    const merger = new FactMerger(
      { length: all.length, get: (at) => all[at] },
      mappings,
      (phrase) => phrase !== 'rare',
    );
    all.forEach((_, at) => merger.add(at));
    expect(
      Array.from(merger, (_, at) => merger.get(at)).map(
        ({ head, relation, tail, kind, score, sources }) =>
          `${head} ${relation} ${tail} ${kind} ${score} ${sources.length}`,
      ),
    ).toEqual(['A born X mapped 3 3', 'a born x partial 1 1', 'A of x partial 1 1', 'a of x unmapped 1 1']);
  });
});
