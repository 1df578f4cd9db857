import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { indexGraph } from 'keplm/core';
import { scratchFile } from 'keplm/testing';
import {
  aboveTheMean,
  easyNlpLine,
  Linker,
  LONG_TAIL_DEFAULTS,
  LongTail,
  readDocuments,
  readVectorFile,
  StringCounts,
  vectorLine,
} from '.';
import { parseEasyNlpLine } from './formats/easynlp';

async function read(content) {
  const documents = [];
  for await (const document of readDocuments(scratchFile('corpus.txt', content))) documents.push(document);
  return documents;
}

describe('the long tail', () => {
  const star = (head, count) =>
    Array.from({ length: count }, (_, at) => ({ head, relation: 'r', tail: `${head}${at}` }));
  const train = [...star('Ann', 9), ...star('Bob', 100), ...star('Cy', 4), { head: 'Di', relation: 'r', tail: 'Di' }];
  const linker = Linker.fromGraph(indexGraph({ train, valid: [{ head: 'Di', relation: 'r', tail: 'Cy' }] }));
  const counts = new StringCounts();
  for (const [id, count] of Object.entries({ Ann: 50, Bob: 2, Cy: 3, Di: 1, Unknown: 900 })) counts.add(id, count);
  const longTail = (settings = {}) => new LongTail(linker, counts, { ...LONG_TAIL_DEFAULTS, ...settings });

  it('chooses, in each sentence, the rare entities whose score reaches the mean', () => {
    const [first, second] = longTail({ maxFrequency: 9 }).sentencesOf(linker.link('Ann met Bob and Cy. Then Cy left.'));
    const chosen = (sentence, importance) =>
      aboveTheMean(sentence, importance).map(({ entity }) => linker.entity(entity).id);
    // Ann is frequent. The scores are 0, 30 / 0.8 and 4 / 0.5, with a mean of 15.2.
    expect(chosen(first, [1 / 0.8, 1 / 0.5])).toEqual(['Bob']);
    // Now 0, 30 and 80, with a mean of 36.7.
    expect(chosen(first, [1, 20])).toEqual(['Cy']);
    expect(second.rare).toMatchObject([{ mentions: [3], spans: [{ start: 5, end: 7 }] }]);
  });

  it('clamps the neighbours within the hops, over training facts about others', () => {
    const of = (settings, ...ids) => ids.map((id) => longTail(settings).connectivityOf(id));
    expect(longTail().maxFrequency).toBe((50 + 2 + 3 + 1) / 4);
    expect(of({}, 'Ann', 'Bob', 'Cy', 'Cy0', 'Di', 'Unknown')).toEqual([0, 30, 4, 4, 0, 0]);
    expect(of({ hops: 1, minConnectivity: 2, maxConnectivity: 50 }, 'Bob', 'Cy', 'Cy0')).toEqual([50, 4, 2]);
  });
});

describe("EasyNLP's corpus", () => {
  const line =
    "{'text': '[ENT]阿司匹林[ENT]可以缓解[ENT]头痛[ENT]。', 'relation_id': [2, 1], 'replced_entity_id': [7, 4]}";

  it.each([
    ['as Python writes it', line],
    ['as JSON', line.replaceAll("'", '"')],
    ['with curly quotes', line.replace(/'([^']*)'/g, '‘$1’')],
    ['spelt rightly, with trailing commas', line.replace('replced', 'replaced').replace('4]}', '4,], }')],
    ['with escapes', line.replace('阿', '\\u963f').replace('[ENT]', '\\x5bENT\\135')],
    ['with a BOM, CRLF and gzip', gzipSync(`\ufeff\r\n${line}\r\n`)],
  ])('is read %s', async (_, content) => {
    const mentions = [
      { start: 0, end: 4, rows: { entity: 7, relation: 2 } },
      { start: 8, end: 10, rows: { entity: 4, relation: 1 } },
    ];
    expect(await read(content)).toMatchObject([{ text: '阿司匹林可以缓解头痛。', mentions }]);
  });

  it('is not taken for prose under a title', () =>
    expect(read(`My corpus\n${line}`)).rejects.toThrow(/:1: expected \{/));

  it("keeps the text's own curly quotes", () => {
    expect(parseEasyNlpLine('{‘text’: ‘it’s ‘a’, ‘b’’, ‘relation_id’: []}').text).toBe('it’s ‘a’, ‘b’');
  });

  it.each([
    ["{'text': str(1)}", /:2: expected a string, a number or a list at column 10/],
    ["{'text': 'a' + 'b'}", /:2: expected a comma/],
    ["{'text': 'a", /:2: expected a closing quote/],
    ["{'text': '[ENT]a'}", /:2: an \[ENT\] mark has no partner/],
    [line.replace('[2, 1]', '[2]'), /:2: the text marks 2 mentions, and 'relation_id' has 1/],
    [line.replace('7', '-7'), /:2: 'replced_entity_id' is not a list of row numbers/],
  ])('refuses %s', (bad, message) => expect(read(`${line}\n${bad}`)).rejects.toThrow(message));

  it('reads back whatever text was written', () => {
    const text = fc.string({
      unit: fc.oneof(fc.constantFrom(...'\'"\\\n\r‘’{}:,\u2028\ud800'), fc.string({ unit: 'binary', maxLength: 1 })),
    });
    const property = fc.property(text, text, fc.nat(), (before, after, entity) => {
      const mentions = [{ start: before.length, end: before.length + 1, entity: 0, rows: { entity, relation: 1 } }];
      const written = easyNlpLine(`${before}x${after}`, mentions);
      expect(parseEasyNlpLine(Buffer.from(written).toString())).toMatchObject({ text: `${before}x${after}`, mentions });
    });
    fc.assert(property, { seed: 1, numRuns: 100 });
  });
});

describe("EasyNLP's vectors", () => {
  const readText = (text) => readVectorFile(scratchFile('emb.txt', text));

  it('come back as the same float32, with commas or blanks between them', async () => {
    const values = Float32Array.of(1 / 3, -1e-30, 3e38, 0, 0.1, 7);
    const text = `${vectorLine(values.subarray(0, 3))}\r\n${vectorLine(values.subarray(3))}\r\n\r\n`;
    for (const gap of [',', ', ', '\t'])
      expect(await readText(text.replaceAll(',', gap))).toEqual({ rows: 2, width: 3, values });
  });

  it.each([
    ['1,2\n1,2,3', /:2: found 3 numbers/],
    ['1,2\n\n1,2', /:2: this line is blank/],
    ['1,2\nnan,2', /:2: "nan" is not a number/],
    ['0,5;0,25', /:1: "5;0" is not a number/],
  ])('are refused as %j', (text, message) => expect(readText(text)).rejects.toThrow(message));
});
