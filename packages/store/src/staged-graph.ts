import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { hostname, tmpdir } from 'node:os';
import { join } from 'node:path';
import type { EntityText, GraphBatch, GraphStats, ImportControl, Split, TripleRole } from 'keplm/core';
import type { DictionaryName } from './level/dictionary';
import { openLevelStore } from './level/level-store';
import type { StoredGraph } from './level/stored-graph';

/** The entities, relations or literal values of an import. A term is an id's number in the order of first sight. */
export interface StagedTerms {
  count: number;
  /** The term of each dense index. */
  linked: Int32Array;
  id(term: number): string;
  text(term: number): EntityText;
}

/** An import read to its end, numbered, merged and rid of repeats, for a back end that cannot undo what it writes. */
export interface StagedGraph {
  /** Triple rows, repeats included. */
  read: number;
  stats: GraphStats;
  terms: Record<DictionaryName, StagedTerms>;
  /** By entity term: its neighbours within this import. */
  neighbors: Int32Array;
  count(role: TripleRole, split: Split): number;
  /** [rows, 3]: head, relation and tail as terms, grouped by head. */
  rows(role: TripleRole, split: Split): Int32Array;
}

function viewOf(graph: StoredGraph, read: number): StagedGraph {
  const termsOf = (name: DictionaryName): StagedTerms => ({
    count: graph[name].ids.length,
    linked: graph[name].terms.allInts(),
    id: (term) => graph[name].ids.get(term),
    text: (term) => (name === 'value' ? { id: graph.value.ids.get(term) } : graph.texts[name].get(term)),
  });
  const terms = { entity: termsOf('entity'), relation: termsOf('relation'), value: termsOf('value') };
  const neighbors = new Int32Array(terms.entity.count);
  graph.neighborCounts().forEach((count, dense) => (neighbors[terms.entity.linked[dense]] = count));
  return {
    read,
    stats: graph.version.manifest.stats,
    terms,
    neighbors,
    count: (role, split) => graph.table(role, split).out.rowCount,
    rows(role, split) {
      const rows = graph.table(role, split).out.loadRows();
      if (role === 'literal') return rows;
      for (let at = 0; at < rows.length; at++) rows[at] = terms[at % 3 === 1 ? 'relation' : 'entity'].linked[rows[at]];
      return rows;
    },
  };
}

function hasEnded(pid: number): boolean {
  try {
    return !process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ESRCH';
  }
}

/** A new temporary folder. Those that killed processes left are removed, as each is the size of a graph. */
function stagingFolder(): string {
  const prefix = `keplm-staged-${hostname()}-${process.getuid?.() ?? 0}-`;
  for (const name of readdirSync(tmpdir())) {
    const pid = name.startsWith(prefix) && /^(\d+)-\w{6}$/.exec(name.slice(prefix.length))?.[1];
    if (pid && hasEnded(Number(pid))) rmSync(join(tmpdir(), name), { recursive: true, force: true });
  }
  return mkdtempSync(join(tmpdir(), `${prefix}${process.pid}-`));
}

/** Imports into a temporary embedded store, which lasts for the length of `use`. */
export async function withStagedGraph<Result>(
  batches: AsyncIterable<GraphBatch>,
  control: ImportControl,
  use: (staged: StagedGraph) => Promise<Result>,
): Promise<Result> {
  const folder = stagingFolder();
  try {
    const store = await openLevelStore(folder, { create: true });
    try {
      const { read } = await store.import(batches, control);
      return await use(viewOf(store.graph, read));
    } finally {
      await store.close();
    }
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
