import { createHash, type Hash } from 'node:crypto';
import type { GraphBatch, ImportControl, ImportCounts } from 'keplm/core';
import { withStagedGraph, type DictionaryName, type StagedGraph } from 'keplm/store';
import { Change } from './change';
import type { Graph, Manifest } from './graph-state';
import { manifestOf } from './numbering';
import { sum, withProgress } from './progress';
import { FACT_TABLES, keyOf, KINDS, TABLES } from './schema';
import { createLinks, recountNeighbors } from './write-links';
import { numberTerms, writeNodes } from './write-nodes';

const HASHED_IDS = 4096;
const TRAINING_FACTS = FACT_TABLES[0];

async function* hashingTexts(batches: AsyncIterable<GraphBatch>, hash: Hash): AsyncGenerator<GraphBatch> {
  for await (const batch of batches) {
    if (batch.kind === 'text') hash.update(batch.texts.map((text) => batch.of + JSON.stringify(text)).join(''));
    yield batch;
  }
}

/** The same for two imports that number and write the same, however their input was cut into batches. */
function digestOf(staged: StagedGraph, hash: Hash): string {
  hash.update(JSON.stringify(manifestOf(staged)));
  for (const { count, id, linked } of Object.values(staged.terms)) {
    for (let first = 0; first < count; first += HASHED_IDS) {
      hash.update(JSON.stringify(Array.from({ length: Math.min(HASHED_IDS, count - first) }, (_, i) => id(first + i))));
    }
    hash.update(linked);
  }
  for (const { role, split } of TABLES) hash.update(staged.rows(role, split));
  return hash.digest('hex');
}

/** Writes the nodes and the relationships, and notes in `next` how many nodes there then are. */
async function writeAll(
  change: Change,
  staged: StagedGraph,
  next: Manifest,
  advance: (amount: number) => void,
): Promise<Float64Array> {
  const { manifest, complete } = change.base;
  const nodes = {} as Record<DictionaryName, Float64Array>;
  for (const kind of Object.values(KINDS)) {
    const numbering = await numberTerms(change, staged, kind);
    const mode = complete && manifest.terms[kind.name] === 0 ? 'create' : 'merge';
    nodes[kind.name] = await writeNodes(change, staged, { kind, numbering, mode }, advance);
    next.terms[kind.name] = numbering.terms;
    if (kind.name !== 'value') next.linked[kind.name] = numbering.linked;
  }
  const relationKey = (term: number): string => keyOf(staged.terms.relation.id(term));
  for (const table of TABLES) {
    const rows = staged.rows(table.role, table.split);
    const isEmpty = complete && manifest.rows[table.type] === 0;
    const unlessIn = table === TRAINING_FACTS && manifest.split ? FACT_TABLES : isEmpty ? [] : [table];
    const links = { table, rows, heads: nodes.entity, tails: nodes[table.tail.name], relationKey };
    await createLinks(change, links, unlessIn, advance);
  }
  return nodes.entity;
}

async function writeStaged(change: Change, staged: StagedGraph): Promise<ImportCounts> {
  const { control, base } = change;
  const own = manifestOf(staged);
  const next = structuredClone(base.manifest);
  const work = sum([...Object.values(own.terms), ...Object.values(own.rows)]);
  const entities = await withProgress(control, 'Writing', work, (advance) => writeAll(change, staged, next, advance));
  const added = await change.added();

  // New nodes came with their counts within this import, which are the true ones if it is all that they are in.
  const mayDiffer = base.manifest.terms.entity > 0 && added[TABLES.indexOf(TRAINING_FACTS)] > 0;
  const touched = entities.filter((_, term) => mayDiffer && staged.neighbors[term] > 0);
  await withProgress(control, 'Counting', touched.length, (advance) => recountNeighbors(change, touched, advance));

  TABLES.forEach(({ role, split, type }, table) => {
    next.rows[type] += added[table];
    if (role === 'fact' && added[table] > 0) next.repeatedRows[split] += own.repeatedRows[split];
  });
  if (base.manifest.linked.entity === 0) next.split ??= own.split;
  await change.finish(next);
  const stored = sum(added) - sum(base.added ?? []);
  return { read: staged.read, stored, duplicates: staged.read - stored };
}

/** Reads all the input before it writes anything, so that a bad row leaves the graph as it was. */
export function importBatches(
  graph: Graph,
  batches: AsyncIterable<GraphBatch>,
  control: ImportControl,
): Promise<ImportCounts> {
  const hash = createHash('sha256');
  return withStagedGraph(hashingTexts(batches, hash), control, async (staged) =>
    writeStaged(await Change.begin(graph, { kind: 'import', digest: digestOf(staged, hash) }, control), staged),
  );
}
