import { readFile, readPaths, folderOf, rowsOf } from '../testing/read';
import { parseDefinition } from './hownet';

describe('Chinese encyclopedias', () => {
  const DUMP = [
    '松湖（湖泊）\tBaiduCARD\t<a>青县</a>的湖。\t水很清。',
    '松湖（湖泊）\tBaiduTAG\t地点',
    '松湖（湖泊）\t位置\t<a>青县（县）</a>',
    '松湖（湖泊）\t水源\t<a>白河</a>和<a>黑河</a>',
    '松湖（湖泊）\t面积\t"3"平方公里',
  ].join('\n');

  it('makes entities of links, and keeps other values as literals', async () => {
    const { rows, entity } = await readFile('dump.txt', DUMP);
    expect(rows.map((row) => row.slice(1))).toEqual([
      ['位置', '青县（县）'],
      ['水源', '白河'],
      ['水源', '黑河'],
      ['水源', '白河和黑河', 'literal'],
      ['面积', '"3"平方公里', 'literal'],
    ]);
    expect(entity.get('松湖（湖泊）')).toEqual({
      description: '青县的湖。\t水很清。',
      types: ['地点'],
      aliases: ['松湖'],
    });
    expect(entity.get('青县（县）')).toEqual({ aliases: ['青县'] });
  });

  it('reads mentions as aliases', async () => {
    const { entity } = await readFile('m2e.txt', '小松湖\t松湖（湖泊）\n');
    expect(entity.get('松湖（湖泊）')).toEqual({ aliases: ['小松湖'] });
  });

  it('reads OwnThink and NLPCC, whose values are links only on request', async () => {
    const ownThink = await readFile(
      'o.csv',
      '实体,属性,值\n松湖[湖泊],描述,"湖,很大"\n松湖[湖泊],标签,地点\n松湖[湖泊],位置,青县\n',
    );
    expect(ownThink.rows).toEqual([['松湖[湖泊]', '位置', '青县', 'literal']]);
    expect(ownThink.entity.get('松湖[湖泊]')).toEqual({ description: '湖,很大', types: ['地点'], aliases: ['松湖'] });
    const nlpcc = '松湖(湖泊) ||| 位 置 ||| 青县';
    expect(await rowsOf('n.kb', nlpcc)).toEqual([['松湖(湖泊)', '位 置', '青县', 'literal']]);
    expect(await rowsOf('n.kb', nlpcc, { linkValues: true })).toEqual([['松湖(湖泊)', '位 置', '青县']]);
  });
});

describe('HowNet', () => {
  it('gives each sememe of a nested definition the role before it', () => {
    const mentions = parseDefinition(
      '{human|人:HostOf={Occupation|职位},belong="China|中国",{teach|教:agent={~},content={law|律法}}};{able|能}',
    );
    expect(mentions.map(({ role, sememe }) => `${role} ${sememe}`)).toEqual([
      'sememe human|人',
      'HostOf Occupation|职位',
      'belong China|中国',
      'sememe teach|教',
      'content law|律法',
      'sememe able|能',
    ]);
  });

  it('reads records, and rejects a bad one whole, at its first line', async () => {
    const record = (number, definition) =>
      `NO.=${number}\nW_C=茶壶\nG_C=noun\nE_C=\nW_E=teapot\nG_E=noun\nDEF=${definition}\n\n`;
    const content =
      record('01', '{tool|用具') + record('02', '{tool|用具:content={drinks|饮品}}') + record('03', '{'.repeat(101));
    const { rows, rejected, entity } = await readFile('HowNet.txt', content, { skip: true });
    expect(rows.filter((row) => row.length === 3)).toEqual([
      ['茶壶', 'sense', 'sense:02'],
      ['teapot', 'sense', 'sense:02'],
      ['sense:02', 'sememe', 'tool|用具'],
      ['sense:02', 'content', 'drinks|饮品'],
    ]);
    expect(entity.get('tool|用具')).toEqual({ name: '用具', aliases: ['tool'], types: ['sememe'] });
    expect(rejected.map(({ line, problem }) => [line, problem])).toEqual([
      [1, 'the definition leaves a brace open'],
      [17, 'the definition nests over 100 deep'],
    ]);
  });

  it('reads the glossary, with marks as roles, and the sememe tree', async () => {
    const glossary = await rowsOf('words.txt', '茶壶 /N /tool|用具,*put|放置,content=^$drinks|饮品,(China|中国)\n');
    expect(glossary.map((row) => row.slice(1, 3).join(' '))).toEqual([
      'part_of_speech N',
      expect.stringMatching(/^sense sense:茶壶:[0-9a-f]{8}$/),
      'sememe tool|用具',
      'agent_of put|放置',
      'content_not_patient_of drinks|饮品',
      'sememe China|中国',
    ]);
    expect(await rowsOf('t.dat', '  0  thing|物   0\n  1  tool|用具  0\n')).toEqual([
      ['tool|用具', 'hypernym', 'thing|物'],
    ]);
  });
});

describe('RDF', () => {
  const TURTLE = `@prefix : <http://e/> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
    :a a :Town ; rdfs:label "Ay"@en-GB, "甲"@zh ; :size 3 ; :near [ :name """two\nlines""" ] .`;

  it('keeps the language and type of literals, and takes names in one language', async () => {
    const { rows, entity } = await readFile('g', TURTLE);
    expect(rows.filter((row) => row[3] === 'literal').map((row) => row[2])).toEqual([
      '"Ay"@en-gb',
      '"甲"@zh',
      '"3"^^<http://www.w3.org/2001/XMLSchema#integer>',
      'two\nlines',
    ]);
    expect(entity.get('http://e/a')).toEqual({ name: 'Ay', types: ['http://e/Town'] });
    expect((await readFile('g', TURTLE, { language: 'zh' })).entity.get('http://e/a').name).toBe('甲');
  });

  it("names blank nodes the same in every import, and keeps two files' apart", async () => {
    expect(await rowsOf('g.ttl', TURTLE)).toEqual(await rowsOf('g.ttl', TURTLE));
    const folder = folderOf({ 'a.nt': '_:x <a:p> <a:1> .\n_:x <a:p> <a:2> .', 'b.nt': '_:x <a:p> <a:3> .' });
    const [first, second, third] = (await readPaths([folder])).rows.map(([head]) => head);
    expect([first === second, first === third]).toEqual([true, false]);
  });

  it('skips a bad line of N-Triples, and stops at one of Turtle', async () => {
    const { rows, rejected } = await readFile('g', '# c\n<a:a> <a:p> <a:b> .\n<a:a> <a:p> "x .\n<a:a> <a:p> <a:c> .', {
      skip: true,
    });
    expect([rows.length, rejected.map(({ line }) => line)]).toEqual([2, [3]]);
    await expect(rowsOf('g.ttl', '<a:a> <a:p> <a:b> .\n<a:a> x:p <a:b> .', { skip: true })).rejects.toThrow(
      /g\.ttl:2: this is not Turtle/,
    );
    await expect(rowsOf('g.ttl', '<a:a> <a:p> <a:b> ;')).rejects.toThrow(/this is not Turtle/);
  });
});

describe('Wikidata dumps', () => {
  const claim = (type, value, rank = 'normal') => ({ rank, mainsnak: { datavalue: type && { type, value } } });
  const item = {
    type: 'item',
    id: 'Q1',
    labels: { mul: { value: 'One' } },
    descriptions: [],
    aliases: { en: [{ value: 'Uno' }] },
    claims: {
      P31: [claim('wikibase-entityid', { 'entity-type': 'item', 'numeric-id': 5 }), claim(undefined)],
      P2: [
        claim('wikibase-entityid', { id: 'Q9' }, 'deprecated'),
        claim('quantity', { amount: '+2', unit: 'http://w/Q7' }),
      ],
    },
  };
  const property = { type: 'property', id: 'P2', labels: { en: { value: 'height' } } };

  it('takes valued claims that are not deprecated, from a dump that may be cut off between lines', async () => {
    const { rows, entity, relation } = await readFile(
      'd.json',
      `[\n${JSON.stringify(item)},\n${JSON.stringify(property)},\n`,
    );
    expect(rows).toEqual([
      ['Q1', 'P31', 'Q5'],
      ['Q1', 'P2', '+2 Q7', 'literal'],
    ]);
    expect(entity.get('Q1')).toEqual({ name: 'One', aliases: ['Uno'], types: ['Q5'] });
    expect(relation.get('P2')).toEqual({ name: 'height' });
  });

  it('rejects a record of another shape', () =>
    expect(rowsOf('d.json', '[\n{"id":"Q1","claims":{"P1":[{}]}}\n]')).rejects.toThrow(
      /d\.json:2: this is no Wikidata entity/,
    ));
});
