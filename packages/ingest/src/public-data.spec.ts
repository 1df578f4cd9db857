import { execFileSync } from 'node:child_process';
import { readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { dataPath, describeWithData, scratchFolder } from 'keplm/testing';
import { readPaths, tally } from './testing/read';

const read = (path, options) => readPaths([dataPath(path)], options);
const countWith = (texts, field) => [...texts.values()].filter((text) => text[field]).length;

describeWithData('public data', () => {
  it.each([
    ['umls', { train: 5216, valid: 652, test: 661 }, 135, 0],
    ['wn18rr', { train: 86835, valid: 3034, test: 3134 }, 40943, 40943],
    ['fb15k-237', { train: 272115, valid: 17535, test: 20466 }, 14951, 13666],
    [
      'codex/codex-s',
      { train: 32888, valid: 1827, test: 1828, 'valid negative': 1827, 'test negative': 1828 },
      1900,
      1169,
    ],
    [
      'wiki27k',
      { train: 74793, valid: 10121, test: 10122, 'valid negative': 10121, 'test negative': 10122 },
      30209,
      26624,
    ],
    ['inductive-grail/WN18RR_v1_ind', { train: 1618, valid: 185, test: 188 }, 0, 0],
    ['wikidata5m', { valid: 5357, test: 5321 }, 0, 0],
    ['kbert-kgs/HowNet.spo.gz', { train: 52576 }, 0, 0],
    ['kbert-kgs/Medical.spo.gz', { train: 13864 }, 0, 0],
    ['nlpcc2016-kbqa/nlpcc-iccpol-2016.kbqa.kb.gz', { literal: 564 }, 0, 0],
    ['ownthink/ownthink_v2.head.csv.gz', { literal: 5 }, 0, 3],
  ])('%s has its published counts', async (path, rows, names, descriptions) => {
    const found = await read(path);
    expect([tally(found.rows), countWith(found.entity, 'name'), countWith(found.entity, 'description')]).toEqual([
      rows,
      names,
      descriptions,
    ]);
  });

  it("reads the same WN18RR from OpenKE's layout", async () => {
    const text = async (path) =>
      (await read(path)).rows
        .map((row) => row.join())
        .sort()
        .join('\n');
    expect((await text('wn18rr-openke')) === (await text('wn18rr'))).toBe(true);
  });

  it('accounts for the 186 rows of the CN-DBpedia sample', async () => {
    const { rows, entity } = await read('cn-dbpedia/sample.txt.gz');
    // 38 rows are abstracts and 14 are tags. Five of the rest hold a link, and four of those have words around it.
    expect(tally(rows)).toEqual({ train: 5, literal: 186 - 38 - 14 - 1 });
    expect(countWith(entity, 'description')).toBe(38);
    expect([...entity.values()].flatMap(({ types = [] }) => types)).toHaveLength(14);
  });

  it("reads every sense of HowNet's glossary, and its tree", async () => {
    const { rows } = await read('hownet/glossary.txt.gz');
    expect(rows.filter((row) => row[1] === 'sense')).toHaveLength(66181);
    expect((await read('hownet/WHOLE.DAT.gz')).rows).toHaveLength(1618 - 9);
  });

  it.each([
    ['entities.json.gz', 49, 0],
    ['sample-dump-20150815.json.gz', 55, 46],
  ])('reads the Wikidata dump %s', async (name, items, properties) => {
    const { entity, relation, rows } = await read(`wikidata-json/${name}`);
    expect([entity.size, relation.size]).toEqual([items, properties]);
    expect(rows.filter((row) => row.length === 3 && !/^[QP]\d+$/.test(row[2]))).toEqual([]);
  });

  it('passes the W3C N-Triples syntax tests', async () => {
    const folder = scratchFolder();
    execFileSync('tar', ['-xz', '-C', folder], { input: readFileSync(dataPath('w3c-ntriples/rdf-n-triples.tar.gz')) });
    const names = readdirSync(folder, { recursive: true }).filter((name) => name.endsWith('.nt'));
    const refused = [];
    for (const name of names) {
      await readPaths([join(folder, name)]).catch((error) =>
        refused.push(error.code === 'KG_BAD_INPUT' ? name : error),
      );
    }
    expect(names).toHaveLength(72);
    expect(refused).toEqual(names.filter((name) => name.includes('nt-syntax-bad-')));
  });
});
