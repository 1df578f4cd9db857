// What the embedding suites share.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import core from 'keplm/core';
import keplm from 'keplm/workflows';

export const MODELS = ['complex', 'distmult', 'simple', 'quate', 'transe', 'transe-l2', 'rotate'];
export const isProduct = (model) => MODELS.indexOf(model) < MODELS.indexOf('transe');

/** Imports a benchmark, and writes its splits as plain TSV for the peers. */
export async function prepare(dataDir, scratch, name) {
  const [store, folder] = ['store', 'files'].map((kind) => join(scratch, name, kind));
  await keplm.importGraph({ paths: [join(dataDir, name)], store });
  for (const split of core.SPLITS) await keplm.exportTriples({ store, split, out: join(folder, `${split}.tsv`) });
  return { store, folder };
}

export function readLog(run) {
  const lines = readFileSync(join(run, 'metrics.jsonl'), 'utf8').trim().split('\n');
  return lines.map((line) => JSON.parse(line));
}
