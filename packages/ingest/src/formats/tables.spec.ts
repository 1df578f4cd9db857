import fc from 'fast-check';
import { readFile, rowsOf } from '../testing/read';

const TWO = [
  ['a', 'r', 'b'],
  ['c', 's', 'd'],
];

describe('tables', () => {
  it.each([
    ['g.tsv', 'a\tr\tb\nc\ts\td\n'],
    ['g.tsv', '\ufeffa\tr\tb\r\n\r\n\t\t\r\n \t \t \r\nc\ts\td'],
    ['g.tsv', 'a\tr\tb\t\t\nc\ts\td\t\t\n'],
    ['g.tsv', 'My graph\t\t\n\nHead\tRelation\tTail\na\tr\tb\nHead\tRelation\tTail\nc\ts\td\n'],
    ['g.tsv', 'object\tweight\tsubject\tpredicate\nb\t1.5\ta\tr\nd\t\tc\ts\n'],
    ['g.tsv', '"head"\t"relation"\t"tail"\n"a"\t"r"\t"b"\n"c"\t"s"\t"d"\n'],
    ['g.txt', 'a,r,b\nc,s,d\n'],
    ['g.csv', 'sep=;\r\nSOURCE;TARGET;TYPE\r\na;b;r\r\n;;\r\n"c";d;s\r\n'],
    ['g.csv', ',head,relation,tail\n0,a,r,b\n1,c,s,d\n'],
    ['g.csv', 'head, relation, tail\na, r, b\nc, s, d\n'],
    ['g.csv', 'a\tr\tb\nc\ts\td\n'],
    ['g.jsonl', '{"head":"a","relation":"r","tail":"b"}\n\n{"Subject":"c","Predicate":"s","Object":"d","n":1}'],
    ['g', '["a","r","b"]\n{"h":"c","r":"s","t":"d"}\n'],
    ['g.json', '[\n {"head":"a","relation":"r","tail":"b"},\n ["c","s","d"]\n]'],
    ['g.jsonl', '[["a","r","b"],["c","s","d"]]'],
  ])('reads %s holding %j', async (name, content) => expect(await rowsOf(name, content)).toEqual(TWO));

  it.each([
    ['a\tb\tr\nc\td\ts\n', { columns: 'htr' }],
    ['1\ta\tr\tb\n2\tc\ts\td\n', { columns: '_hrt' }],
    ['x,y,how\nb,a,r\nd,c,s\n', { columns: 'y,how,x' }],
    ['{"x":"b","y":"a","how":"r"}\n{"x":"d","y":"c","how":"s"}', { columns: 'y,how,x' }],
    ['who\thow\twhom\na\tr\tb\nc\ts\td\n', { header: true }],
    ['a r b\nc s d\n', { separator: ' ' }],
  ])('reads %j under %j', async (content, options) => expect(await rowsOf('g', content, options)).toEqual(TWO));

  it('keeps every name as it is written', async () => {
    const names = [
      'NA',
      'null',
      '00260881',
      '__proto__',
      '"quoted',
      '#hash',
      'a\u2028b',
      ' x ',
      '\\n',
      '\x01',
      'é'.repeat(1e4),
    ];
    for (const first of names) {
      const rows = [first, ...names].map((name) => [name, name, name]);
      const read = await rowsOf('g.txt', rows.map((row) => row.join('\t')).join('\n'));
      expect(read.sort()).toEqual(rows.sort());
    }
  });

  it('reads a fourth column as a label', async () => {
    expect(await rowsOf('dev.tsv', 'a\tr\tb\t1\na\tr\tc\t-1\n')).toEqual([
      ['a', 'r', 'b', 'valid'],
      ['a', 'r', 'c', 'valid', 'negative'],
    ]);
    expect(await rowsOf('g.csv', 'split,head,relation,tail\ntest,a,r,b\n')).toEqual([['a', 'r', 'b', 'test']]);
  });

  it("undoes a spreadsheet's quoting between tabs, unless told that the file is TSV", async () => {
    expect(await rowsOf('g.tsv', '"a"\t"r"\t"b"\n')).toEqual([TWO[0]]);
    expect(await rowsOf('g.tsv', '"a"\t"r"\t"b"\n', { format: 'tsv' })).toEqual([['"a"', '"r"', '"b"']]);
    expect(await rowsOf('g.tsv', 'a\tr\t"5"" disk"\n')).toEqual([['a', 'r', '5" disk']]);
  });

  it('says which columns it leaves out', async () => {
    const { notes } = await readFile('g.csv', 'head,relation,tail,weight\na,r,b,3\n');
    expect(notes).toEqual([expect.stringMatching(/ignoring the column "weight"/)]);
  });

  it.each([
    ['g.tsv', 'a\tr\tb\nc\ts\n', /g\.tsv:2: expected 3 tab-separated fields, found 2\. Write/],
    ['g.tsv', 'only one field\n', /g\.tsv:1: expected 3 tab-separated fields, found 1/],
    ['g.tsv', 'a\tr\tb\n\nc\ts\td\te\n', /g\.tsv:3: expected 3 tab-separated fields, found 4.*--columns/],
    ['g.tsv', 'a\t\tb\n', /g\.tsv:1: the relation is empty/],
    ['g.tsv', 'subject\tis_a\tobject\n', /g\.tsv:1: this row may be a header or a triple.*--no-header/],
    ['g.csv', 'a,r,"two\nlines"\nc,s\n', /g\.csv:3: expected 3 comma-separated fields, found 2/],
    ['g.csv', 'a,r,b\nc,s,"d\ne,t,f\n', /g\.csv:2: a quote in this row is never closed/],
    ['g.csv', 'a,r,b\n"c,s,d\n"e",t,f\n', /g\.csv:2: a quote in this row is never closed/],
    ['g.csv', Buffer.from('a,r,b\nc,s,\xe9\n', 'latin1'), /g\.csv:2: this line is not UTF-8/],
    ['g.jsonl', '["a","r","b"]\n{"head":"a"\n', /g\.jsonl:2: this is not JSON/],
    ['g.jsonl', '{"head":"a","tail":"b"}', /g\.jsonl:1: the relation is missing/],
    ['g.jsonl', '["a","r",12345678901234567890]', /the tail is not a string/],
    ['g.jsonl', '["a","r","\\ud800"]', /the tail holds half a character/],
    ['g.json', '[\n["a","r","b"],\n["a",null,"b"]]', /g\.json: in record 2, the relation is not a string/],
  ])('explains the fault in %s holding %j', (name, content, message) =>
    expect(rowsOf(name, content)).rejects.toThrow(message),
  );

  it('refuses options that it cannot follow', async () => {
    await expect(rowsOf('g', 'a', { columns: 'hhr' })).rejects.toMatchObject({ code: 'KG_USAGE' });
    await expect(rowsOf('g', 'a', { format: 'constructor' })).rejects.toMatchObject({ code: 'KG_USAGE' });
    await expect(rowsOf('g', 'a,b,c', { columns: 'x,y,z' })).rejects.toThrow(/no header names the columns x, y, z/);
  });

  it('accounts for every tab-separated line as a split of the line would', () => {
    const cell = fc.string({ unit: fc.constantFrom('a', '"', '中', '\x07', ' ', '\xff'), maxLength: 3 });
    const line = fc.array(cell, { minLength: 1, maxLength: 3 });
    return fc.assert(
      fc.asyncProperty(fc.array(line, { maxLength: 30 }), fc.constantFrom('\n', '\r\n'), async (lines, end) => {
        const content = lines.map((cells) => cells.join('\t') + end).join('');
        const { rows, rejected } = await readFile('g', content, { format: 'tsv', skip: true });
        const isGood = (cells) => cells.length === 3 && !cells.includes('');
        const isBlank = (cells) => cells.join('').trim() === '';
        expect(rows.sort()).toEqual(lines.filter((cells) => isGood(cells) && !isBlank(cells)).sort());
        expect(rejected.map(({ line, row }) => [line, row.toString()])).toEqual(
          lines.flatMap((cells, at) => (isGood(cells) || isBlank(cells) ? [] : [[at + 1, cells.join('\t')]])),
        );
      }),
      { seed: 2, numRuns: 100 },
    );
  });

  it('goes on counting lines where the quotes in a long CSV begin', async () => {
    const good = `head,relation,tail\n${'aaaa,r,bbbb\n'.repeat(100_000)}`;
    const { rows, rejected } = await readFile('g.csv', `${good}c,s,"d,\ne"\nbad\n`, { skip: true });
    expect([rows.length, rows.at(-1), rejected[0].line]).toEqual([100_001, ['c', 's', 'd,\ne'], 100_004]);
  });

  it.each([
    ['g.tsv', '\t'],
    ['g.csv', ','],
  ])('counts the lines of %s across many blocks', async (name, separator) => {
    const good = Array.from({ length: 150_000 }, (_, at) => [at, 'r', 'b'].join(separator)).join('\n');
    const { rows, rejected } = await readFile(name, `${good}\nbad\n`, { skip: true });
    expect([rows.length, rows.at(-1), rejected[0].line]).toEqual([150_000, ['149999', 'r', 'b'], 150_001]);
  });
});
