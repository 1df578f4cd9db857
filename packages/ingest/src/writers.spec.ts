import { parse } from 'csv-parse/sync';
import fc from 'fast-check';
import { Parser } from 'n3';
import { rowsOf } from './testing/read';
import { writeTriples } from './writers';

async function write(triples, format, options) {
  let text = '';
  for await (const piece of writeTriples([triples], format, options)) text += piece;
  return text;
}

const PIECES = [
  ...'\t\n\r\0\ufeff\u2028 ,;|"\'\\=+-@#<>{[%.e1中😀',
  ...[
    'head',
    'relation',
    'tail',
    'literal',
    'BaiduTAG',
    '<a>',
    '</a>',
    'NO.=',
    ' ||| ',
    'sep=;',
    '"a""b"',
    '实体',
    '属性',
    '值',
  ],
  ...['http://e/x', 'urn:keplm:', '_:b', '"x"@en', '"x"@EN', '"1"^^<a:t>', ' # keplm: test', '<a:a> <a:a> <a:a> .'],
];
const name = fc.oneof(
  fc.array(fc.constantFrom(...PIECES), { minLength: 1, maxLength: 3 }).map((pieces) => pieces.join('')),
  fc.string({ unit: 'binary', minLength: 1, maxLength: 3 }),
);
const triple = fc
  .tuple(
    name,
    name,
    fc.option(name),
    fc.constantFrom('train', 'train', 'test'),
    fc.constantFrom('', '', 'literal', 'negative'),
  )
  .map(([head, relation, tail, split, role]) =>
    tail === null
      ? { head, relation, tail: '', split, literal: true }
      : { head, relation, tail, split, ...(role && { [role]: true }) },
  );
const asRow = ({ head, relation, tail, split, literal, negative }) =>
  JSON.stringify([
    head,
    relation,
    tail,
    ...[split !== 'train' && split, literal && 'literal', negative && 'negative'].filter(Boolean),
  ]);

describe('exports', () => {
  it.each([
    ['tsv', {}],
    ['tsv', { raw: true }],
    ['csv', {}],
    ['csv', { raw: true }],
    ['jsonl', {}],
    ['ntriples', {}],
  ])('as %s %j import back the same, recognised by content alone', (format, options) =>
    fc.assert(
      fc.asyncProperty(fc.array(triple, { maxLength: 4 }), async (triples) => {
        const rows = await rowsOf('export', await write(triples, format, options));
        expect(rows.map((row) => JSON.stringify(row)).sort()).toEqual(triples.map(asRow).sort());
      }),
      { seed: 3, numRuns: 150 },
    ),
  );

  it('write an ordinary triple in the plain form that other tools read', async () => {
    const plain = [{ head: 'a b', relation: 'http://e/r', tail: 'c\\d', split: 'test' }];
    const text = (format) => write(plain, format, { markSplits: false });
    expect(await text('tsv')).toBe('a b\thttp://e/r\tc\\d\n');
    expect(await text('csv')).toBe('head,relation,tail,flags\na b,http://e/r,c\\d,\n');
    expect(JSON.parse(await text('jsonl'))).toEqual({ head: 'a b', relation: 'http://e/r', tail: 'c\\d' });
    expect(new Parser({ format: 'N-Triples' }).parse(await text('ntriples'))[0].predicate.value).toBe('http://e/r');
  });

  it('keep a first triple that reads like a header', async () => {
    const rows = [{ head: 'head', relation: 'relation', tail: 'tail', split: 'train' }];
    for (const format of ['tsv', 'csv'])
      expect(await rowsOf('g', await write(rows, format))).toEqual([['head', 'relation', 'tail']]);
  });

  it.each(['csv', 'tsv'])('start no %s cell like a formula, unless raw', async (format) => {
    const rows = ['=1+1', '+1', '-1', '@x', '\t=1', ' =1', 'a;=1'].map((head) => ({
      head,
      relation: 'r',
      tail: head,
      split: 'train',
    }));
    const formulas = async (options) =>
      parse(await write(rows, format, options), { delimiter: format === 'csv' ? ',' : '\t', relax_column_count: true })
        .flat()
        .filter((cell) => /(^|;)\s*[=+\-@]/.test(cell));
    expect(await formulas()).toEqual([]);
    expect(await formulas({ raw: true })).toHaveLength(format === 'csv' ? 14 : 12);
  });
});
