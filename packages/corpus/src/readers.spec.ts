import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { dataPath, describeWithData, scratchFile } from 'keplm/testing';
import { Redirects, readDocuments, readWikiPages, sentenceSpans, sentencesOf, tokenRanges, windowsOf } from './index';
import { parseMarkedText } from './formats/lines';
import { parseWikitext } from './wikipedia/wikitext';

async function collect(items) {
  const all = [];
  for await (const item of items) all.push(item);
  return all;
}
const asBytes = (content) =>
  typeof content === 'string' || Buffer.isBuffer(content) ? content : JSON.stringify(content);
const read = (content, options) => collect(readDocuments(scratchFile('corpus', asBytes(content)), options));
const textOf = ({ text }, { start, end }) => text.slice(start, end);
const marks = (document) =>
  document.mentions.map((own) => `${textOf(document, own)}=${document.entities[own.entity].id ?? own.entity}`);

const DUMP = `<mediawiki><siteinfo><namespaces><namespace key="6">Datei</namespace></namespaces></siteinfo>
<page><title>Rome</title><ns>0</ns><revision><text>{{Infobox|in=[[Lazio]]{{x}}}}
[[Datei:a.jpg|thumb|The [[Forum]]]]
'''Rome''' ({{IPA|x}}) has [[bus]]es&lt;ref&gt;[[Livy]]&lt;/ref&gt; &amp;amp; lies in [[Italia#Map|Italy]].
== Sights ==
{|
| [[Cell]]
|}
* [[Item]]
See [[wikt:ruin|ruins]] by {{lang|it|[[the_Tiber|Tevere]]}}.[[fr:Rome]][[Category:City]]</text></revision></page>
<page><title>Italia</title><ns>0</ns><redirect title="Italy"/><revision><text>#REDIRECT [[Italy]]</text></revision></page>
<page><title>Talk:Rome</title><ns>1</ns><revision><text>Chat</text></revision></page></mediawiki>`;
const row = (id, form, head, misc = '_') => [id, form, '_', '_', '_', '_', head, '_', '_', misc].join('\t');
const DOCRED = {
  title: 'A',
  sents: [
    ['Ada', 'King', 'wrote', '.'],
    ['She', 'saw', 'Kent'],
  ],
  vertexSet: [
    [{ name: 'Kent', sent_id: 1, pos: [2, 3], type: 'LOC' }],
    [
      { name: 'Ada King', sent_id: 0, pos: [0, 2], type: 'PER' },
      { name: 'She', sent_id: 1, pos: [0, 1] },
    ],
  ],
  labels: [{ h: 1, t: 0, r: 'P551' }],
};

describe('reading a corpus', () => {
  it('keeps the prose of a Wikipedia dump, with the place and the article of each link', async () => {
    const path = scratchFile('dump.xml', DUMP);
    const [rome, italia, ...rest] = await collect(readWikiPages(path));
    expect(rome.lead).toBe('Rome has buses & lies in Italy.');
    expect(rome.document.text).toBe(`${rome.lead}\nSee ruins by Tevere.`);
    expect([italia.title, italia.redirect, rest]).toEqual(['Italia', 'Italy', []]);
    const followed = (await Redirects.read(path)).follow(rome.document);
    expect(marks(followed)).toEqual(['buses=Bus', 'Italy=Italy', 'Tevere=The Tiber']);
    await expect(read(DUMP.slice(0, 400))).rejects.toThrow(/corpus:\d+: the XML is damaged/);
  });

  it('gives mentions inside the text, and no marks of its own, for any wikitext', () => {
    const piece = fc.constantFrom(
      ...`[[ ]] {{ }} | a B lang <ref> </ref> <!-- '' ( ) * File: {| |}`.split(' '),
      '\n',
      ' ',
    );
    const property = fc.property(fc.array(piece, { maxLength: 40, size: 'max' }), (pieces) => {
      const document = parseWikitext(pieces.join(''), new Map([['file', 'hidden']]));
      expect(document.text).not.toMatch(/[\ufdd0-\ufdd2]/);
      for (const mention of document.mentions) expect(textOf(document, mention)).toMatch(/^\S(.*\S)?$/s);
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });

  it("reads WikiExtractor's two outputs alike", async () => {
    const text = 'In &lt;a href="new%20York"&gt;NY&lt;/a&gt; now.\nHistory.\nIt <a href="Rain">rained</a>.';
    const [tagged] = await read(`<doc id="1" url="u" title="A">\nA\n\n${text}\n</doc>\n`);
    expect(marks(tagged)).toEqual(['NY=New York', 'rained=Rain']);
    const json = scratchFile('wiki_00', JSON.stringify({ id: '1', url: 'u', title: 'A', text }));
    expect(await collect(readDocuments(json))).toEqual([tagged]);
    expect((await collect(readWikiPages(json)))[0].lead).toBe('In NY now.');
  });

  it('reads DocRED the same however its JSON is laid out or saved, and reads back what it gives', async () => {
    const [document] = await read([DOCRED]);
    expect(marks(document)).toEqual(['Ada King=1', 'She=1', 'Kent=0']);
    expect(document.relations).toEqual([{ head: 1, relation: 'P551', tail: 0 }]);
    const pretty = gzipSync(`\ufeff${JSON.stringify([DOCRED], null, 2).replaceAll('\n', '\r\n')}`);
    for (const content of [pretty, DOCRED, document]) expect(await read(content)).toEqual([document]);
  });

  it('finds the records of a JSON array whatever their strings hold', async () => {
    const text = fc.string({ unit: fc.constantFrom(...'{}[]"\\,\n好') }).map((rest) => `a${rest}`);
    const property = fc.asyncProperty(fc.array(text, { minLength: 1 }), async (texts) =>
      expect((await read(texts.map((text) => ({ text })))).map(({ text }) => text)).toEqual(texts),
    );
    await fc.assert(property, { seed: 1, numRuns: 25 });
  });

  it('reads the pairs of FewRel and TACRED, and T-REx by code points', async () => {
    const tokens = ['Ada', 'King', 'of', 'Kent'];
    const [fewRel] = await read({ P1: [{ tokens, h: ['kent', 'Q2', [[3]]], t: ['ada king', 'Q1', [[0, 1]]] }] });
    expect([marks(fewRel), fewRel.relations]).toEqual([
      ['Ada King=Q1', 'Kent=Q2'],
      [{ head: 0, relation: 'P1', tail: 1 }],
    ]);
    const [tacred] = await read([
      { token: tokens, subj_start: 0, subj_end: 1, obj_start: 3, obj_end: 3, relation: 'no_relation' },
    ]);
    expect([marks(tacred), tacred.relations]).toEqual([['Ada King=0', 'Kent=1'], []]);
    const at = (id, boundaries) => ({ uri: `http://www.wikidata.org/entity/${id}`, boundaries });
    const triples = [{ subject: at('Q1', [0, 2]), predicate: at('P1', null), object: at('Q2', [6, 10]) }];
    const [trex] = await read([{ text: '𠮷田 of Kent', entities: [at('Q2', [6, 10])], triples }]);
    expect([marks(trex), trex.relations]).toEqual([['𠮷田=Q1', 'Kent=Q2'], [{ head: 1, relation: 'P1', tail: 0 }]]);
  });

  it('spells CoNLL-U as it was written, with heads that follow each word into its sentence', async () => {
    const second = [row('1-2', "don't", '_'), row(1, 'do', 3), row(2, "n't", 3), row(3, 'go', 0), row('3.1', 'x', '_')];
    const [document] = await read(
      ['# newdoc id = d', row(1, 'Hi', 0, 'SpaceAfter=No'), row(2, '!', 1), '', ...second].join('\n'),
    );
    expect([document.text, document.words.map(({ head }) => head)]).toEqual(["Hi! don't go", [-1, 0, 4, 4, -1]]);
    expect(sentencesOf(document)[1].words.map(({ head }) => head)).toEqual([2, 2, -1]);
  });

  it('reads marked text, and leaves the marks alone when told that it is plain', async () => {
    const line = '[ENT]阿司匹林[ENT]缓解[ENT] 头痛 [ENT]';
    expect((await read(`plain\n\n${line}`)).map(marks)).toEqual([[], ['阿司匹林=0', '头痛=1']]);
    expect((await read(line, { format: 'text' }))[0].text).toBe(line);
  });

  it.each([
    ['a\n[ENT]b', /corpus:2: an \[ENT\] mark has no partner/],
    ['{"text":"a"}\n{"body":"b"}', /corpus:2: in record 2, no known layout/],
    ['[{"text":"a"},\n{"text":', /corpus:2: the JSON is cut short/],
    [[{ ...DOCRED, labels: [{ h: 2, t: 0, r: 'P1' }] }], /in record 1, "h" is 2. Make it a whole number from 0 to 1/],
    [`${row(1, 'a', 0)}\n${row(2, 'b', 7)}`, /corpus:2: the head "7"/],
    [' \n', /holds no text/],
  ])('says where and why %j is bad', (content, message) => expect(read(content)).rejects.toThrow(message));
});

describe('cutting a document', () => {
  it('ends no sentence at a title, an initial or inside a mention', () => {
    const document = parseMarkedText('Dr. J. Doe joined [ENT]Yahoo! Japan[ENT]. Why? 好。是');
    const sentences = sentenceSpans(document).map((span) => textOf(document, span));
    expect(sentences).toEqual(['Dr. J. Doe joined Yahoo! Japan.', 'Why?', '好。', '是']);
  });

  it('keeps a relation only where both its entities remain', async () => {
    const [first, second] = sentencesOf((await read([DOCRED]))[0]);
    expect([marks(first), first.relations]).toEqual([['Ada King=0'], []]);
    expect([marks(second), second.relations]).toEqual([['She=1', 'Kent=0'], [{ head: 1, relation: 'P551', tail: 0 }]]);
  });

  it('makes windows that keep to their size and lose no character or mention', () => {
    const piece = fc.constantFrom('word ', 'End. ', '好。', '𠮷', '\n', '[ENT]St. A b[ENT]');
    const property = fc.property(
      fc.array(piece, { size: 'medium' }),
      fc.integer({ min: 7, max: 40 }),
      (pieces, most) => {
        const document = parseMarkedText(pieces.join(''));
        const windows = windowsOf(document, most);
        expect(
          windows
            .map(({ text }) => text)
            .join('')
            .replace(/\s/g, ''),
        ).toBe(document.text.replace(/\s/g, ''));
        expect(windows.flatMap(marks)).toEqual(marks(document));
        expect(windows.every(({ text }) => text.length <= most && text.isWellFormed())).toBe(true);
      },
    );
    fc.assert(property, { seed: 1 });
  });

  it('finds the tokens of a span, and none for one that was cut off', () => {
    // [CLS] un ##believ ##able New [SEP], of "unbelievable New York"
    const offsets = [
      [0, 0],
      [0, 2],
      [2, 8],
      [8, 12],
      [13, 16],
      [0, 0],
    ];
    const spans = [
      { start: 0, end: 12 },
      { start: 3, end: 9 },
      { start: 13, end: 21 },
    ];
    expect(tokenRanges(spans, offsets)).toEqual([{ start: 1, end: 4 }, { start: 2, end: 4 }, undefined]);
  });
});

describeWithData('public corpora', () => {
  it.each([
    ['re-docred', 500, 'relations', 17_284],
    ['fewrel/val_wiki.json.gz', 11_200, 'relations', 11_200],
    ['ud-english-ewt/en_ewt-ud-dev.conllu.gz', 318, 'words', 25_147],
  ])('%s has its published counts', async (path, count, part, total) => {
    const documents = await collect(readDocuments(dataPath(path)));
    expect([documents.length, documents.flatMap((document) => document[part]).length]).toEqual([count, total]);
  });
});
