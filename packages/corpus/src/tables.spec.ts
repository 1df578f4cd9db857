import { scratchFile } from 'keplm/testing';
import { readDocuments, readTexts, readWordList } from './index';

async function collect(items) {
  const all = [];
  for await (const item of items) all.push(item);
  return all;
}
const documentsIn = async (name, content) =>
  (await collect(readDocuments(scratchFile(name, content)))).map(({ text }) => text);

it.each([
  ['c.csv', 'Report,\nid,Text\n1,"Hi, you"\n,\n2,Bye\n'],
  ['c.csv', '"Hi, you"\nBye\n'],
  ['c.csv', 'text\n"Hi, you"\nBye\n'],
  ['c.txt', 'label\ttext_a\n1\tHi, you\n0\tBye\n'],
])('reads the column of texts in %s: %j', async (name, content) =>
  expect(await documentsIn(name, content)).toEqual(['Hi, you', 'Bye']),
);

it('takes no prose for a table', async () =>
  expect(await documentsIn('c.txt', 'Text, however\nis text\n')).toEqual(['Text, however', 'is text']));

it.each([
  ['c.csv', 'a,b\nc,d\n', /c\.csv:1: .*no header calls one "text"/],
  ['c.jsonl', '// exported\n{"text":"a"}\n', /c\.jsonl:1: this is not JSON/],
  ['c.json', `[{"text":${'['.repeat(200)}`, /nests over 100/],
  ['c.xml', `<mediawiki>${'<a>'.repeat(200)}`, /nests over 100/],
])('refuses %s where it would have to guess, or is past a limit', (name, content, message) =>
  expect(documentsIn(name, content)).rejects.toThrow(message),
);

it('gives a text for each line or record, blank ones too', async () => {
  expect(await collect(readTexts(scratchFile('t.txt', 'a [ENT]\n\nb\n')))).toEqual(['a [ENT]', '', 'b']);
  expect(await collect(readTexts(scratchFile('t.jsonl', '{"text":"a"}\n{"text":""}\n')))).toEqual(['a', '']);
});

it.each([
  ['w.csv', 'count;Word\n3;name\n2;A, B\n'],
  ['w.csv', 'name,3\n"A, B",2\n'],
  ['w.txt', 'name\t3\nA, B\t2\n'],
])('reads the column of words in %s: %j', async (name, content) => {
  const words = await readWordList(scratchFile(name, content));
  expect(Array.from({ length: words.length }, (_, at) => words.get(at))).toEqual(['name', 'A, B']);
});
