import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchFolder } from 'keplm/testing';
import { importGraph } from '../../import-graph';
import { trainEmbeddings } from '../../train-embeddings';

export const MARKUP = '</script><img src="//outside.invalid/x" onerror="window.ran=1"> & <b>';
export const RELATION_MARKUP = '<i>near</i><!--';
export const TOWNS = 30;

/**
 * Thirty towns lie in China, and the first twenty each near the next. Peking University lies in Beijing, which lies in
 * China, as does the entity whose name is markup. Of the test triples, one is in training too.
 */
export async function makeWorld() {
  const folder = scratchFolder();
  const towns = Array.from({ length: TOWNS }, (_, at) => `town${at}`);
  const near = (from, count, step) =>
    towns.slice(from, from + count).map((town, at) => [town, 'near', towns[from + at + step]]);
  const files = {
    'train.tsv': [
      ['pku', 'in', 'beijing'],
      ...['beijing', 'markup', ...towns].map((place) => [place, 'in', 'china']),
      ['markup', 'near', 'beijing'],
      ...near(0, 19, 1),
    ],
    'valid.tsv': near(0, 4, 3),
    'test.tsv': [...near(0, 11, 2), ['pku', 'in', 'beijing']],
    'entity2text.txt': [
      ['china', '中国'],
      ['beijing', '北京'],
      ['pku', '北京大学'],
      ['markup', MARKUP],
      ...towns.map((id, at) => [id, `Town ${at}`]),
    ],
    'entity2description.txt': [
      ['beijing', '中华人民共和国的首都'],
      ['markup', MARKUP],
    ],
    'relation2text.txt': [
      ['in', '位于'],
      ['near', RELATION_MARKUP],
    ],
  };
  mkdirSync(join(folder, 'files'));
  for (const [name, rows] of Object.entries(files))
    writeFileSync(join(folder, 'files', name), rows.map((row) => `${row.join('\t')}\n`).join(''));
  const [store, run] = [join(folder, 'store'), join(folder, 'run')];
  await importGraph({ paths: [join(folder, 'files')], store });
  const training = { model: 'distmult', store, dim: 8, epochs: 6, validateEvery: 2, threads: 1 };
  return { folder, store, run, training, trained: await trainEmbeddings({ ...training, out: run }) };
}
