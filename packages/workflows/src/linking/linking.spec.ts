import { readFileSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { sentencesOf } from 'keplm/corpus';
import { kgJson, scratchFile, scratchFolder } from 'keplm/testing';
import { Corpus } from '../corpus';
import { importGraph, linkCorpus } from '../index';
import { withDocuments } from './with-documents';

const page = (title, text) => `<page><title>${title}</title><ns>0</ns><revision><text>${text}</text></revision></page>`;
const dump = scratchFile(
  'dump.xml',
  `<mediawiki>${page('Rome', 'Rome is in [[Italia]].\n\nIt has the [[Tiber|Tevere]].')}${page('Italia', '#REDIRECT [[Italy]]')}</mediawiki>`,
);
const folder = scratchFolder();
const [facts, store] = [join(folder, 'facts'), join(folder, 'store')];
const all = (list) => Array.from({ length: list.length }, (_, at) => list.get(at));

beforeAll(async () => {
  expect(await linkCorpus({ corpus: dump, facts })).toMatchObject({ documents: 1, mentions: 2, facts: 2 });
  await importGraph({ paths: [facts], store });
});

it("links text to the store made of a dump's anchors", () => {
  const out = join(scratchFolder(), 'out.jsonl');
  const counts = kgJson([
    'link',
    scratchFile('text', 'The Tevere runs through Rome.\n\nItalia!'),
    '--store',
    store,
    '--out',
    out,
  ]);
  expect(counts).toEqual({ documents: 2, mentions: 3, linkedMentions: 3, relations: 1, distantRelations: 1 });
  const [first, second] = readFileSync(out, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(first.entities.map(({ id }) => id)).toEqual(['Tiber', 'Rome']);
  expect(first.relations).toEqual([{ head: 1, relation: 'links to', tail: 0, distant: true }]);
  expect(second.entities[0].id).toBe('Italy');
});

it('overwrites no input, and keeps the old output when the corpus is bad', async () => {
  await expect(linkCorpus({ corpus: dump, out: dump })).rejects.toMatchObject({ code: 'KG_USAGE' });
  await expect(linkCorpus({ corpus: dump, facts })).rejects.toMatchObject({ code: 'KG_EXISTS' });
  const outputs = scratchFolder();
  const out = join(outputs, 'out');
  writeFileSync(out, 'old');
  await expect(linkCorpus({ corpus: scratchFile('bad', 'a\n[ENT]b'), store, out })).rejects.toThrow('bad:2');
  expect([readdirSync(outputs), readFileSync(out, 'utf8')]).toEqual([['out'], 'old']);
});

it('holds out whole documents by the seed, and counts mentions in the rest', async () => {
  const lines = Array.from({ length: 60 }, (_, at) => `Rome has ${at % 30}. Italy has ${at % 30}.`);
  const source = { corpus: scratchFile('text', lines.join('\n')), store, cut: sentencesOf };
  const numbers = (list) => new Set(all(list).map(({ text }) => parseInt(text.split(' ')[2])));
  const fingerprint = await withDocuments(source, {}, async ({ split, fingerprint }) => {
    const { training, valid, countMentions } = split(1);
    // 5% of 120 sentences is 6, and each text has 4 of them.
    expect([training.length, valid.length, numbers(training).size, numbers(valid).size]).toEqual([112, 8, 28, 2]);
    expect([...countMentions()]).toEqual([
      ['Rome', 56],
      ['Italy', 56],
    ]);
    expect(numbers(split(1).valid)).toEqual(numbers(valid));
    expect(numbers(split(2).valid)).not.toEqual(numbers(valid));
    return fingerprint;
  });
  await withDocuments({ ...source, valid: dump }, {}, async (corpus) => {
    expect([corpus.split(0).training.length, corpus.split(0).valid.length]).toEqual([120, 2]);
    expect(corpus.fingerprint).not.toBe(fingerprint);
  });
});

it("gives masked LM an annotated corpus's paragraphs as plain text", async () => {
  expect(await Corpus.use({ corpus: dump }, {}, async (corpus) => all(corpus))).toEqual([
    'Rome is in Italia.',
    'It has the Tevere.',
  ]);
});
