import fc from 'fast-check';
import { indexGraph } from 'keplm/core';
import { Linker, graphOfCorpus, linkDocuments, parseMarkedText, plainDocument } from '../index';
import { StringTable } from '../string-table';

const facts = (...rows) =>
  rows.map((row) => row.split('|')).map(([head, relation, tail]) => ({ head, relation, tail }));
const marks = ({ text, mentions, entities }) =>
  mentions.map(({ start, end, entity }) => `${text.slice(start, end)}=${entities[entity].id}`);
const labels = ({ relations, entities }) =>
  relations.map((r) => `${entities[r.head].id}|${r.relation}|${entities[r.tail].id}`);

const TEXTS = [
  { id: 'Q1', name: 'Paris', types: ['city'] },
  { id: 'Q2', name: 'Paris (Texas)' },
  { id: 'Q3', name: 'Barack Obama', aliases: ['Obama'] },
  { id: 'Q4', name: 'São Paulo' },
];
const train = facts(
  ...['France', 'Europe', 'Louvre'].map((other) => `Q1|near|${other}`),
  'Q2|in|Texas',
  'Q3|is|human',
  'New York|in|US',
  'New York City|in|New York',
  'It|by|Stephen King',
  'Time|in|New York',
  '阿司匹林|缓解|头痛',
  '我们|by|作家',
  '生命|is|命',
  '北京|in|中国',
  '北京大学|in|北京',
);
const linker = Linker.fromGraph(indexGraph({ train, test: facts('Q3|visited|France') }), TEXTS);
const linked = (text, options) => marks(linker.link(text, options));

describe('the linker', () => {
  it('takes the longest name, on word boundaries, whatever its accents, width or spacing', () => {
    expect(linked('From New  York City to Sao Paulo, not Parisian New\nYork, via Ｔｅｘａｓ.')).toEqual([
      'New  York City=New York City',
      'Sao Paulo=Q4',
      'Ｔｅｘａｓ=Texas',
    ]);
  });

  it('prefers the better-known entity, unless the text names a neighbour of the other', () => {
    expect(linked('We saw Paris.')).toEqual(['Paris=Q1']);
    expect(linked('We saw Paris, in Texas.')).toEqual(['Paris=Q2', 'Texas=Texas']);
  });

  it('labels pairs with training facts alone', () => {
    expect(labels(linker.link('Obama left Paris. France was sad.'))).toEqual(['Q1|near|France']);
  });

  it('leaves ordinary words alone, unless a fact supports them or they are asked for', () => {
    expect(linked('It is time for us. Time flies for a human in the US.')).toEqual(['US=US']);
    expect(linked('France calls Obama a human.')).toEqual(['France=France', 'Obama=Q3', 'human=human']);
    expect(linked('It is a human.', { commonWords: true })).toEqual(['human=human']);
    expect(linked('She met Paris Hilton.')).toEqual([]);
    expect(linked('barack obama had time in texas')).toEqual(['barack obama=Q3', 'texas=Texas']);
  });

  it('links Chinese without spaces, and not across the edge of a word', () => {
    const document = linker.link('我们在北京大学用阿司匹林治头痛。');
    expect(marks(document)).toEqual(['北京大学=北京大学', '阿司匹林=阿司匹林', '头痛=头痛']);
    expect(labels(document)).toEqual(['阿司匹林|缓解|头痛']);
    expect(linked('这是发生命案的地方')).toEqual([]);
    expect(linked('发展中国家')).toEqual([]);
  });

  it('links only the entities that are accepted, by a shorter name if need be', () => {
    const accept = (entity) => entity !== linker.indexOf('New York City');
    expect(linked('in New York City', { accept })).toEqual(['New York=New York']);
  });

  it('keeps the mentions of annotated text, and gives them the ids and facts of the graph', async () => {
    async function* corpus() {
      yield plainDocument('Obama is not marked.');
      yield parseMarkedText('[ENT]Paris[ENT], [ENT]Texas[ENT] and [ENT]Oz[ENT] lack Obama');
    }
    const documents = [];
    for await (const document of linkDocuments(corpus(), linker)) documents.push(document);
    expect(documents.map(marks)).toEqual([[], ['Paris=Q2', 'Texas=Texas', 'Oz=undefined']]);
    expect(labels(documents[1])).toEqual(['Q2|in|Texas']);
    expect(linker.resolve(documents[1])).toEqual(documents[1]);
    expect(
      marks(linker.resolve({ ...parseMarkedText('[ENT]Paris[ENT]'), entities: [{ id: 'Q9', name: 'Paris' }] })),
    ).toEqual(['Paris=Q9']);
  });

  it("takes its priors, and which phrases are seldom links, from a corpus's marks", async () => {
    const marked = (text, id) => ({ ...parseMarkedText(text), entities: [{ id, name: id }] });
    const corpus = [
      marked('[ENT]Mercury[ENT]', 'god'),
      marked('[ENT]Mercury[ENT]', 'planet'),
      marked('[ENT]Mercury[ENT]', 'planet'),
      marked('[ENT]Zork[ENT]', 'game'),
      ...Array(20).fill(plainDocument('Zork')),
    ];
    const records = [];
    for await (const record of graphOfCorpus(() => corpus)) records.push(record);
    const graph = indexGraph({ train: facts('god|of|Rome') });
    const [texts, counts] = ['id', 'head'].map((key) => records.filter((record) => key in record));
    expect(marks(Linker.fromGraph(graph, texts).link('See, Mercury or Zork'))).toEqual(['Mercury=god', 'Zork=game']);
    expect(marks(Linker.fromGraph(graph, texts, counts).link('See, Mercury or Zork'))).toEqual(['Mercury=planet']);
  });

  it('agrees with a naive scan for longest names and the facts between them', () => {
    const words = (most) => fc.array(fc.constantFrom('Zub', 'Zubo', 'Kif', 'Vop'), { minLength: 1, maxLength: most });
    const name = words(3).map((parts) => parts.join(' '));
    const rows = fc.uniqueArray(
      fc.tuple(name, fc.nat(20), name).map((row) => row.join('|')),
      { size: 'medium' },
    );
    const property = fc.property(rows, words(12), (rows, text) => {
      const train = facts(...rows);
      const names = new Set(train.flatMap(({ head, tail }) => [head, tail]));
      const expected = [];
      for (let at = 0; at < text.length;) {
        const length = [3, 2, 1].find((length) => names.has(text.slice(at, at + length).join(' ')));
        if (length) expected.push(text.slice(at, at + length).join(' '));
        at += length ?? 1;
      }
      const own = Linker.fromGraph(indexGraph({ train }));
      const document = own.link(text.join(' '), { commonWords: true });
      expect(marks(document)).toEqual(expected.map((name) => `${name}=${name}`));
      const between = train.map(
        ({ head, tail }) => head !== tail && expected.includes(head) && expected.includes(tail),
      );
      expect(labels(document).sort()).toEqual(rows.filter((_, at) => between[at]).sort());
      const into = own.facts
        .of(0, 'in')
        .map(([head, relation]) => `${own.entity(head).id}|${own.relations.ids.get(relation)}|${train[0].head}`);
      expect(into.sort()).toEqual(rows.filter((_, at) => train[at].tail === train[0].head).sort());
    });
    fc.assert(property, { seed: 1, numRuns: 60 });
  });

  it("finds a hub's facts, and keeps the likeliest of a very ambiguous name", () => {
    const texts = Array.from({ length: 100 }, (_, at) => ({ id: `e${at}`, name: `Name${at}`, aliases: ['Zed'] }));
    const hub = Linker.fromGraph(indexGraph({ train: facts(...texts.map(({ id }) => `e70|to|${id}`)) }), texts);
    expect(labels(hub.link('Name70 and Name41'))).toEqual(['e70|to|e41']);
    expect([hub.candidates('zed').length, hub.candidates('zed')[0]]).toEqual([32, hub.indexOf('e70')]);
  });
});

it('numbers strings as a Map does', () => {
  const property = fc.property(
    fc.array(fc.string({ unit: fc.constantFrom(...'ab好𠮷'), maxLength: 4 }), { size: 'medium' }),
    (texts) => {
      const [table, distinct] = [new StringTable(), [...new Set(texts)]];
      expect(texts.map((text) => table.intern(text))).toEqual(texts.map((text) => distinct.indexOf(text)));
      expect([distinct.map((_, at) => table.get(at)), table.indexOf('c')]).toEqual([distinct, -1]);
    },
  );
  fc.assert(property, { seed: 1, numRuns: 50 });
});
