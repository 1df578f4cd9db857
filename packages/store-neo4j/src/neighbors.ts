import {
  KgError,
  longTailThreshold,
  type LongTailOptions,
  type NeighborCountOptions,
  type RankedEntity,
} from 'keplm/core';
import { sum } from './progress';
import { idOf, keyOf, KINDS, seek } from './schema';
import type { View } from './view';

const SCANNED_ENTITIES = 100_000;

const PASSES_FILTERS = `($given.type IS NULL OR $given.type IN n.types)
  AND CASE WHEN $given.relation IS NULL THEN true ELSE EXISTS { (n)-[:FACT {relation: $given.relation}]-() } END`;

export async function countReachable(view: View, id: string, options: NeighborCountOptions): Promise<number> {
  const { direction = 'both', cap = Infinity } = options;
  // Cypher takes no parameter for the length of a path.
  const hops = Math.min(options.hops ?? 1, 2 ** 31 - 1);
  if (!Number.isInteger(hops) || hops < 1) throw new KgError('KG_USAGE', `hops cannot be ${hops}`, 'Give 1 or more');
  const step = hops === 1 ? '[:FACT]' : `[:FACT*1..${hops}]`;
  // With DISTINCT the server searches breadth first, and visits no node twice.
  const [[count]] = await view.read<[number]>(
    `${seek('n', KINDS.entity, 'id', '= $given.key')}
     MATCH (n)${direction === 'in' ? '<' : ''}-${step}-${direction === 'out' ? '>' : ''}(other) WHERE other <> n
     WITH DISTINCT other LIMIT toInteger($given.cap) RETURN count(*)`,
    { key: keyOf(id), cap: Math.min(cap, Number.MAX_SAFE_INTEGER) },
  );
  return count;
}

const filtersOf = ({ type, relation }: LongTailOptions): Record<string, string | null> => ({
  type: type ?? null,
  relation: relation === undefined ? null : keyOf(relation),
});

/** The neighbour counts of the entities that pass the filters, in no order. Only their histogram leaves the server. */
export async function neighborCounts(view: View, options: LongTailOptions = {}): Promise<Int32Array> {
  const histogram = await view.read<[neighbors: number, entities: number]>(
    `${seek('n', KINDS.entity, 'index', 'IS NOT NULL')} WITH n WHERE ${PASSES_FILTERS} RETURN n.neighbors, count(*)`,
    filtersOf(options),
  );
  await view.verify();
  const counts = new Int32Array(sum(histogram.map(([, entities]) => entities)));
  let filled = 0;
  for (const [neighbors, entities] of histogram) counts.fill(neighbors, filled, (filled += entities));
  return counts;
}

export async function listLongTail(view: View, options: LongTailOptions): Promise<RankedEntity[]> {
  const { maxNeighbors, percentile, limit = Infinity } = options;
  const isFixed = maxNeighbors !== undefined && percentile === undefined;
  const threshold = isFixed ? maxNeighbors : longTailThreshold(await neighborCounts(view, options), options);
  const pages = view.scan<[[string, string | null, number][]]>(
    { kind: KINDS.entity, by: 'index', size: SCANNED_ENTITIES },
    `WHERE n.neighbors <= $given.threshold AND ${PASSES_FILTERS}
     WITH n ORDER BY n.neighbors, n.index LIMIT toInteger($given.limit)
     RETURN collect([${idOf('n', KINDS.entity)}, n.name, n.neighbors])`,
    { ...filtersOf(options), threshold, limit: Math.min(limit, SCANNED_ENTITIES) },
  );
  const rows: RankedEntity[] = [];
  // Pages come in the snapshot's order, which a stable sort keeps among equals.
  const keepFewest = (): unknown => rows.sort((a, b) => a.neighbors - b.neighbors).splice(limit);
  for await (const [[page]] of pages) {
    for (const [id, name, neighbors] of page) rows.push({ id, name: name || id, neighbors });
    if (rows.length > 2 * limit) keepFewest();
  }
  keepFewest();
  return rows;
}
