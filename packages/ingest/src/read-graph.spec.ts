import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { scratchFile } from 'keplm/testing';
import { folderOf, gather, readFile, readPaths, rowsOf, tarOf } from './testing/read';
import { readWordNet } from './wordnet';

describe('benchmark folders', () => {
  const FILES = {
    'train.tsv.gz': gzipSync('a\tr\tb\n'),
    'dev.tsv': 'a\tr\tc\n',
    'test.tsv': 'b\tr\tc\n',
    'test_neg.txt': 'c\tr\ta\n',
    'all.tsv': 'b\tr\tc\n',
    'entities.txt': 'a\nb\nc',
    'entity2text.txt': 'a\tAy, the first',
    'entity2textlong.txt': 'a\tLong\twith a tab',
    'relation2text.txt': 'r\trelates to',
  };

  it('reads each split once, and no table that may repeat them', async () => {
    const { rows, entity, relation, notes } = await readPaths([folderOf(FILES)], { split: 'train' });
    expect(rows).toEqual([
      ['a', 'r', 'b'],
      ['a', 'r', 'c', 'valid'],
      ['b', 'r', 'c', 'test'],
      ['c', 'r', 'a', 'test', 'negative'],
    ]);
    expect([entity.get('a'), relation.get('r')]).toEqual([{ name: 'Ay, the first' }, { name: 'relates to' }]);
    expect(notes).toEqual([expect.stringMatching(/skipping all\.tsv$/)]);
  });

  it('takes the long descriptions when asked, by name or not', async () => {
    const folder = folderOf(FILES);
    for (const text of [[true], [join(folder, 'entity2textlong.txt')]]) {
      const { entity } = await readPaths([folder], { text });
      expect(entity.get('a')).toEqual({ name: 'Ay, the first', description: 'Long\twith a tab' });
    }
    await expect(readPaths([folderOf({ 'train.txt': '' })], { text: [true] })).rejects.toThrow(/--text FILE/);
  });

  it("splits a synset's text into a word and a gloss", async () => {
    const { entity } = await readFile('entity2text.txt', '00000001\tkettle, a pot, often of metal\n');
    expect(entity.get('00000001')).toEqual({ name: 'kettle', description: 'a pot, often of metal' });
  });

  it("finds CoDEx's shared texts, and takes only the graph's own", async () => {
    const root = folderOf({
      'triples/codex-s/train.txt': 'Q1\tP1\tQ2\n',
      'entities/en/entities.json': '{"Q1": {"label": "one", "description": ""}, "Q9": {"label": "nine"}}',
      'relations/en/relations.json': '{"P1": {"label": "p", "description": "d"}}',
      'types/entity2types.json': '{"Q1": ["Q5", "Q6"]}',
      'types/en/types.json': '{"Q5": {"label": "human"}}',
    });
    const { entity, relation } = await readPaths([join(root, 'triples/codex-s')]);
    expect([...entity]).toEqual([['Q1', { name: 'one', types: ['human', 'Q6'] }]]);
    expect(relation.get('P1')).toEqual({ name: 'p', description: 'd' });
  });

  it("reads OpenKE's numbers as head, tail and relation, and checks its counts", async () => {
    const names = { 'entity2id.txt': '2\r\n007\t0\r\nb c\t1\r\n', 'relation2id.txt': '1\nr\t0\n' };
    const read = (train) => readPaths([folderOf({ ...names, 'train2id.txt': train })]);
    expect((await read('1\n0 1 0\n')).rows).toEqual([['007', 'r', 'b c']]);
    await expect(read('2\n0 1 0\n')).rejects.toThrow(/promises 2 rows, but 1 follow/);
    await expect(read('1\n0 2 0\n')).rejects.toThrow(/train2id\.txt:2: no entity has number 2/);
  });

  it.each([
    [{ 'x_train.txt': '', 'y_train.txt': '' }, /both x_train\.txt and y_train\.txt hold the train split/],
    [{ 'v1/train.txt': '', 'notes.txt': '' }, /its graphs are in its subfolders/],
    [{ 'README.md': '' }, /holds no graph files/],
  ])('refuses a folder of %j', (files, message) => expect(readPaths([folderOf(files)])).rejects.toThrow(message));
});

describe('Wikidata5M', () => {
  const FILES = {
    'wikidata5m_inductive_train.txt': 'Q1\tP1\tQ2\n',
    'wikidata5m_inductive_valid.txt': 'Q3\tP1\tQ4\n',
    'wikidata5m_entity.txt': 'Q1\tone\tuno\t"eins\n',
    'wikidata5m_relation.txt': 'P1\tfollows\tafter\n',
    'wikidata5m_text.txt': 'Q1\tThe first\tnumber\n',
  };

  it('is the same loose, in a folder and in an archive', async () => {
    const folder = folderOf(FILES);
    const archive = scratchFile('w.tar.gz', gzipSync(await tarOf({ README: 'hello', ...FILES })));
    for (const paths of [Object.keys(FILES).map((name) => join(folder, name)), [folder], [archive]]) {
      const { rows, entity, relation } = await readPaths(paths);
      expect(rows).toEqual([
        ['Q1', 'P1', 'Q2'],
        ['Q3', 'P1', 'Q4', 'valid'],
      ]);
      expect(entity.get('Q1')).toEqual({ name: 'one', aliases: ['uno', '"eins'], description: 'The first\tnumber' });
      expect(relation.get('P1')).toEqual({ name: 'follows', aliases: ['after'] });
    }
  });

  it('takes texts under any name from their options, and a split from its option', async () => {
    const options = {
      text: [scratchFile('t', 'id\tdescription\nQ1\ta\tb')],
      aliases: [scratchFile('a', 'Q1\tone\tuno')],
      split: 'train',
    };
    const { rows, entity } = await readFile('test.txt', 'Q1\tP1\tQ2', options);
    expect(rows).toEqual([['Q1', 'P1', 'Q2']]);
    expect([...entity]).toEqual([['Q1', { name: 'one', aliases: ['uno'], description: 'a\tb' }]]);
  });

  it('names the member and line of a bad row, and refuses a damaged or mixed archive', async () => {
    await expect(rowsOf('w.tar', await tarOf({ 'd/train.txt': 'a\tr\tb\nc\n' }))).rejects.toThrow(
      /w\.tar\/d\/train\.txt:2:/,
    );
    const whole = await tarOf({ 'train.txt': 'a\tr\tb\n'.repeat(999) });
    await expect(rowsOf('w.tar', whole.subarray(0, 1112))).rejects.toThrow(/damaged or cut short/);
    await expect(rowsOf('w.tar', await tarOf({ 'test.txt': '', 'all.txt': '' }))).rejects.toThrow(
      /all\.txt stands beside/,
    );
  });
});

describe('WordNet', () => {
  it('gives a part with readable ids, and one link at most between two synsets', async () => {
    const { rows, entity } = await gather(readWordNet(['noun.animal']));
    expect(entity.get('dog.n.01')).toMatchObject({
      name: 'dog',
      aliases: ['domestic dog', 'Canis familiaris'],
      types: ['noun.animal'],
    });
    expect(rows).toContainEqual(['dog.n.01', 'hypernym', 'canine.n.02']);
    expect(rows.every(([head, , tail]) => head !== tail && entity.has(head) && entity.has(tail))).toBe(true);
    expect(new Set(rows.map(([head, , tail]) => [head, tail].sort().join())).size).toBe(rows.length);
  });

  it('gives each adjective synset its own id, and a symmetric link one direction', async () => {
    const { rows, entity } = await gather(readWordNet(['adj']));
    // `grep -c '^[0-9]' data.adj`
    expect(entity.size).toBe(18185);
    expect([...entity.keys()].filter((id) => !/^[^ ()]+\.a\.(?!00)\d\d$/.test(id))).toEqual([]);
    expect(rows.filter(([head, , tail]) => [head, tail].sort().join() === 'able.a.01,unable.a.01')).toEqual([
      ['able.a.01', 'antonym', 'unable.a.01'],
    ]);
  });

  it('lists the parts when given an unknown one', () =>
    expect(() => readWordNet(['noun.anim'])).toThrow(/noun\.animal/));
});
