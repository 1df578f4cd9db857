import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { scratchFile, scratchFolder } from 'keplm/testing';
import { importGraph } from '../import-graph';
import { loadGraph } from '../open-store';
import { HashIndex } from './hash-index';

const link = (id) => ({ mainsnak: { datavalue: { type: 'wikibase-entityid', value: { id } } } });
const item = (id, title, targets, site = 'enwiki') => ({
  id,
  type: 'item',
  labels: id === 'Q2' ? {} : { en: { value: `label of ${id}` } },
  descriptions: { en: { value: 'a short description' } },
  sitelinks: title ? { [site]: { title } } : {},
  claims: { P1: targets.map(link), P2: [{ mainsnak: { datavalue: { type: 'string', value: 'a literal' } } }] },
});
const dumpOf = (entities) =>
  scratchFile('dump.json', `[\n${entities.map((entity) => JSON.stringify(entity)).join(',\n')}\n]\n`);
const page = ([title, text]) =>
  `<page><title>${title}</title><ns>0</ns><revision><text>${text}</text></revision></page>`;
const pagesOf = (pages) =>
  scratchFile('pages.xml', `<mediawiki>\n${Object.entries(pages).map(page).join('\n')}\n</mediawiki>\n`);

const paths = [
  dumpOf([
    item('Q1', 'Titan (moon)', ['Q2', 'Q3', 'Q4', 'Q99']),
    item('Q2', 'Saturn', ['Q1']),
    item('Q3', 'Stub', ['Q1']),
    item('Q4', undefined, ['Q1', 'Q2']),
    item('Q5', 'Kronos', ['Q2']),
    item('Q6', 'Deleted', []),
    { id: 'P1', type: 'property', labels: { en: { value: 'orbits' } }, descriptions: { en: { value: 'goes round' } } },
  ]),
];
const wikipedia = pagesOf({
  Saturn: "'''Saturn''' is the sixth planet.\n\n== Rings ==\nThey are made of ice.",
  'Titan (moon)': "{{Infobox moon}}'''Titan''' is the largest moon of [[Saturn]].\n\nIt has [[lake]]s.",
  Stub: 'Only four words here.\n== More ==\nThese many further words are below a heading.',
  Kronos: '#REDIRECT [[Saturn]]',
  Unlinked: 'No entity has a site link to this page.',
});

it('keeps the entities that a lead of five words describes, and the facts between them', async () => {
  const folder = scratchFolder();
  const store = join(folder, 'store');
  expect(await importGraph({ paths, wikipedia, store })).toMatchObject({
    read: 2,
    stored: 2,
    wikipedia: { site: 'enwiki', entities: { kept: 2, tooShort: 1, withoutPage: 3 }, facts: { kept: 2, dropped: 7 } },
  });
  const { entities, relations } = await loadGraph({ store, descriptions: true });
  expect([...entities.names]).toEqual(['label of Q1', 'Saturn']);
  expect([...entities.descriptions]).toEqual([
    'Titan is the largest moon of Saturn. It has lakes.',
    'Saturn is the sixth planet.',
  ]);
  expect([...relations.descriptions]).toEqual(['goes round']);
  expect(readdirSync(folder)).toEqual(['store']);
});

it('counts the words of a language that has no spaces', async () => {
  const options = {
    paths: [dumpOf([item('Q1', '土星', ['Q1'], 'zhwiki'), item('Q3', '卫星', [], 'zhwiki')])],
    wikipedia: pagesOf({ 土星: '土星是太阳系中距离太阳第六近的行星。', 卫星: '天体。' }),
  };
  const result = await importGraph({ ...options, language: 'zh-hans', store: join(scratchFolder(), 'store') });
  expect(result.wikipedia.entities).toEqual({ kept: 1, tooShort: 1, withoutPage: 0 });
});

it.each([
  [{ site: 'dewiki' }, 'No entity has a site link to dewiki'],
  [
    { wikipedia: pagesOf({ Mond: 'Der Mond ist der einzige Satellit der Erde.' }) },
    'Check that the pages are of that wiki',
  ],
  [{ wikipedia: scratchFile('text.txt', 'Plain text.\n') }, 'holds no Wikipedia pages'],
])('refuses %j and leaves no store', async (options, message) => {
  const store = join(scratchFolder(), 'store');
  await expect(importGraph({ paths, wikipedia, store, ...options })).rejects.toThrow(message);
  expect(existsSync(store)).toBe(false);
});

it('indexes strings as a Map does, through its growth', () =>
  fc.assert(
    fc.property(fc.array(fc.string({ unit: 'grapheme' })), (strings) => {
      const keys = [...strings, ...Array.from({ length: 1500 }, (_, at) => `Q${at}`), ...strings];
      const [index, map] = [new HashIndex(), new Map()];
      keys.forEach((key, at) => [index, map].forEach((each) => each.set(key, at + 1)));
      expect([index.size, index.get('Q1500'), ...keys.map((key) => index.get(key))]).toEqual([
        map.size,
        0,
        ...keys.map((key) => map.get(key)),
      ]);
    }),
    { seed: 1, numRuns: 3 },
  ));
