import { scratchFile } from 'keplm/testing';
import { readFile, readPaths } from './testing/read';

const textsIn = async (name, content, option = 'text') =>
  Object.fromEntries((await readPaths([], { [option]: [scratchFile(name, content)] })).entity);

describe('a file of descriptions', () => {
  it.each([
    ['a title', 'd.tsv', 'Report\t\n\nID \tDescription\na\tSays "hi", twice\n'],
    ['other columns in another order', 'd.tsv', 'text\tremarks\tid\nSays "hi", twice\tok\ta\n'],
    ['doubled quotes and padding', 'd.tsv', 'a\t"Says ""hi"", twice"\t\n'],
    ['quotes around every cell', 'd.txt', '"a"\t"Says ""hi"", twice"\n'],
    ['semicolons', 'd.txt', 'sep=;\nid;description\na;"Says ""hi"", twice"\n'],
    ['commas and no header', 'd.csv', 'a,"Says ""hi"", twice"\r\n'],
  ])('may have %s', async (_, name, content) =>
    expect(await textsIn(name, content)).toEqual({ a: { description: 'Says "hi", twice' } }),
  );

  it('is refused where a comma would cut a text short', () =>
    expect(textsIn('d.csv', 'id,text\na,one\nb,one, two\n')).rejects.toThrow(/d\.csv:3: this row has 3 fields/));
});

it('takes aliases by the names of their columns', async () =>
  expect(await textsIn('a.csv', 'alias1,name,note,id,alias2\nx,A,n,a,y,z\n', 'aliases')).toEqual({
    a: { name: 'A', aliases: ['x', 'y', 'z'] },
  }));

describe('nesting', () => {
  const nested = (depth) => `${'['.repeat(depth)}${']'.repeat(depth)}`;
  const turtle = (depth) => `<a:a> <a:r> ${'[ <a:r> '.repeat(depth)}<a:b>${' ]'.repeat(depth)} .\n`;

  it.each([
    ['g.jsonl', `{"head":${nested(1e4)}}\n{}\n`],
    ['g.json', nested(1e4)],
    ['g.ttl', turtle(101)],
  ])('past the limit is refused in %s', (name, content) =>
    expect(readFile(name, content)).rejects.toThrow(/nests over 100 deep/),
  );

  it('counts neither closed brackets nor those in strings', async () => {
    expect((await readFile('g.ttl', turtle(100).repeat(2))).rows).toHaveLength(202);
    const name = `\\"${'['.repeat(300)}`;
    expect((await readFile('g.jsonl', JSON.stringify({ head: name, relation: 'r', tail: 'b' }))).rows).toEqual([
      [name, 'r', 'b'],
    ]);
  });
});
