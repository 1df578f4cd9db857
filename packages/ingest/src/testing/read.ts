import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { unpackTriples } from 'keplm/core';
import { scratchFile, scratchFolder } from 'keplm/testing';
import { pack } from 'tar-stream';
import { readGraph } from '../read-graph';

/** Rows as `[head, relation, tail]`, followed by the split and the role where they are not `train` and `fact`. */
export async function gather(batches) {
  const found = { rows: [], entity: new Map(), relation: new Map() };
  for await (const batch of batches) {
    if (batch.kind === 'triples') {
      const marks = [batch.split, batch.role].filter((mark) => mark !== 'train' && mark !== 'fact');
      for (const { head, relation, tail } of unpackTriples(batch)) found.rows.push([head, relation, tail, ...marks]);
      continue;
    }
    for (const { id, name, description, aliases = [], types = [] } of batch.texts) {
      const text = found[batch.of].get(id) ?? {};
      if (name) text.name = name;
      if (description) text.description = description;
      if (aliases.length > 0) text.aliases = [...new Set([...(text.aliases ?? []), ...aliases])];
      if (types.length > 0) text.types = [...new Set([...(text.types ?? []), ...types])];
      found[batch.of].set(id, text);
    }
  }
  return found;
}

export async function readPaths(paths, { skip, ...options } = {}) {
  const [notes, rejected] = [[], []];
  const reporter = { message: (text) => notes.push(text), task: () => ({ update() {}, finish() {} }) };
  const onBadRow = skip ? ({ at, problem, row }) => rejected.push({ line: at.line, problem, row }) : undefined;
  return { ...(await gather(readGraph(paths, { ...options, reporter, onBadRow }))), notes, rejected };
}

export const readFile = (name, content, options) => readPaths([scratchFile(name, content)], options);
export const rowsOf = async (name, content, options) => (await readFile(name, content, options)).rows;

export function folderOf(files) {
  const folder = scratchFolder();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

export async function tarOf(files) {
  const archive = pack();
  for (const [name, content] of Object.entries(files)) archive.entry({ name }, content);
  archive.finalize();
  const chunks = [];
  for await (const chunk of archive) chunks.push(chunk);
  return Buffer.concat(chunks);
}

/** How many rows each split and role has, as in `{ train: 2, 'test negative': 1 }`. */
export function tally(rows) {
  const counts = {};
  for (const row of rows) {
    const key = row.slice(3).join(' ') || 'train';
    counts[key] = (counts[key] ?? 0) + 1;
  }
  return counts;
}
