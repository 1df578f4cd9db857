// Reading and writing each file format, on the generated graph. Reading stops short of the store, whose suite times
// the whole import beside its peers.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { readGraph } from '../../../dist/ingest.js';
import { exportTriples, importGraph } from '../../../dist/workflows.js';
import { generateGraph } from '../../generate-graph.mjs';

const UNIT = 'thousand rows/s';

/** `work` returns how many rows it handled. */
async function rate(label, work) {
  const start = performance.now();
  const rows = await work();
  return { work: label, unit: UNIT, ours: rows / (performance.now() - start), lowerIsBetter: false };
}

async function countRows(path, options) {
  let rows = 0;
  for await (const batch of readGraph([path], options))
    rows += batch.kind === 'text' ? batch.texts.length : batch.count;
  return rows;
}

export default async function run({ scratch, full }) {
  const files = join(scratch, 'files');
  generateGraph({ out: files, scale: full ? 0.2 : 0.02 });
  const train = join(files, 'wikidata5m_transductive_train.txt');
  const store = join(scratch, 'store');
  await importGraph({ store, paths: [train] });

  const rows = [];
  const exported = (ending) => join(scratch, `graph.${ending}`);
  for (const ending of ['tsv', 'csv', 'jsonl', 'nt']) {
    rows.push(
      await rate(`Export .${ending}`, async () => (await exportTriples({ store, out: exported(ending) })).triples),
    );
  }
  writeFileSync(exported('tsv.gz'), gzipSync(readFileSync(train), { level: 1 }));
  for (const [label, path, options] of [
    ['tsv', train],
    ['tsv, gzipped', exported('tsv.gz')],
    ['csv', exported('csv')],
    ['jsonl', exported('jsonl')],
    ['ntriples', exported('nt')],
    ['turtle', exported('nt'), { format: 'turtle' }],
    ['cn-dbpedia', train, { format: 'cn-dbpedia' }],
    ['descriptions', join(files, 'wikidata5m_text.txt')],
    ['aliases', join(files, 'wikidata5m_entity.txt')],
  ]) {
    rows.push(await rate(`Read ${label}`, () => countRows(path, options)));
  }
  return rows;
}
