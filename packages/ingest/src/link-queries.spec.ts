import fc from 'fast-check';
import { scratchFile } from 'keplm/testing';
import { readLinkQueries } from './link-queries';

const read = async (content) =>
  (await readLinkQueries(scratchFile('q.tsv', content))).map(({ head, relation, tail }) => [head, relation, tail]);

it.each([
  ['plain', 'a, b\tr\t?\n?\tr\tc\n'],
  ['with a BOM, CRLF and empty rows', '\ufeffa, b\tr\t?\r\n\r\n\t\t\r\n?\tr\tc\t\r\n'],
  ['as CSV', '"a, b",r,?\n?,r,c'],
  ['with semicolons', 'a, b;r;?\n;;\n？;r;c\n'],
  ['with every field quoted', '"a, b"\t"r"\t"?"\n"?"\t"r"\t"c"\n'],
  [
    'under a title and a header of other columns',
    'My queries\n\nTail\tnote\t Head \tRelation\n?\tx\ta, b\tr\nc\t\t?\tr\n',
  ],
])('reads queries %s', async (_, content) => {
  expect(await read(content)).toEqual([
    ['a, b', 'r', undefined],
    [undefined, 'r', 'c'],
  ]);
});

it('keeps any name as it is written', async () => {
  const name = fc.string({ unit: 'grapheme', minLength: 1 }).filter((text) => !/^\s*[?？]?\s*$/.test(text));
  const property = fc.asyncProperty(name, name, async (head, relation) => {
    expect(await read(`${head}\t${relation}\t?\n`)).toEqual([[head, relation, undefined]]);
  });
  await fc.assert(property, { seed: 1, numRuns: 30 });
});

it.each([
  ['a\tr\t?\na\tr\tb\n', /q.tsv:2: expected one "\?", found 0/],
  ['a r ?\n', /q.tsv:1: expected 3 fields, found 1/],
  ['head\trelation\ttail\n', /holds no query/],
])('names the fault in %j', (content, message) => expect(read(content)).rejects.toThrow(message));
