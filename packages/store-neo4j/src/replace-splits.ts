import { countNeighbors, type IndexedGraph, type SplitRecord } from 'keplm/core';
import { groupRows, PairIndex, toRows } from 'keplm/store';
import type { Change } from './change';
import { requireState } from './graph-state';
import { sum, withProgress } from './progress';
import { FACT_TABLES, keyOf, KINDS } from './schema';
import { readLinks, readVocabulary } from './snapshot';
import { View } from './view';
import { createLinks, deleteLinks, recountNeighbors, type Links } from './write-links';

const NODES_PER_PAGE = 50_000;

/** The rows that `others` lacks. */
function without(rows: Int32Array, others: Int32Array, entities: number): Int32Array {
  const index = new PairIndex(others, entities);
  let isMissing = false;
  return rows.filter((head, at) =>
    at % 3 === 0 ? (isMissing = !index.relations(head, rows[at + 2]).includes(rows[at + 1])) : isMissing,
  );
}

/** By index: the server's number for each entity's node, and the neighbour count that it holds. */
async function readNodes(view: View): Promise<{ nodes: Float64Array; counts: Int32Array }> {
  const { entity } = view.manifest.linked;
  const [nodes, counts] = [new Float64Array(entity), new Int32Array(entity)];
  const scan = { kind: KINDS.entity, by: 'index', size: NODES_PER_PAGE } as const;
  for await (const [[page]] of view.scan<[number[][]]>(scan, 'RETURN collect([n.index, id(n), n.neighbors])')) {
    for (const [index, node, count] of page) [nodes[index], counts[index]] = [node, count];
  }
  return { nodes, counts };
}

/** Writes only the facts that move. */
export async function writeSplits(change: Change, triples: IndexedGraph['triples'], split: SplitRecord): Promise<void> {
  const view = new View(change.graph, await requireState(change.graph));
  const manifest = { ...structuredClone(view.manifest), split };
  const entities = manifest.linked.entity;
  const relations = (await readVocabulary(view, 'relation')).ids;
  const present = await readLinks(view, FACT_TABLES, relations);
  const { nodes, counts } = await readNodes(view);

  const ends = { heads: nodes, tails: nodes, relationKey: (index: number) => keyOf(relations.get(index)) };
  const [coming, going]: Links[][] = [[], []];
  for (const table of FACT_TABLES) {
    const wanted = toRows(await groupRows([triples[table.split]], entities));
    coming.push({ ...ends, table, rows: without(wanted, present[table.type], entities) });
    going.push({ ...ends, table, rows: without(present[table.type], wanted, entities) });
    manifest.rows[table.type] = wanted.length / 3;
  }
  const newCounts = countNeighbors(triples.train, entities);
  const miscounted = nodes.filter((_, index) => counts[index] !== newCounts[index]);

  const work = sum([...coming, ...going].map(({ rows }) => rows.length / 3)) + miscounted.length;
  await withProgress(change.control, 'Writing', work, async (advance) => {
    // A fact comes to its new split before it leaves the old, so none is lost wherever this is cut short.
    for (const links of coming) await createLinks(change, links, [], advance);
    for (const links of going) await deleteLinks(change, links, advance);
    await recountNeighbors(change, miscounted, advance);
  });
  await change.finish(manifest);
}
