import { longTailThreshold, type LongTailOptions, type NeighborCountOptions, type RankedEntity } from 'keplm/core';
import { ABSENT } from './dictionary';
import { IntList } from './lists';
import type { StoredGraph } from './stored-graph';
import { parseList } from './stored-texts';

const TYPE_SCAN_TERMS = 256;

export function countReachable(
  graph: StoredGraph,
  id: string,
  { hops = 1, direction = 'both', cap = Infinity }: NeighborCountOptions,
): number {
  const origin = graph.entity.denseOf(id);
  if (origin === ABSENT) return 0;
  const degrees = graph.degrees[direction];
  if (hops === 1 || degrees.int(origin) >= cap) return Math.min(cap, degrees.int(origin));

  const train = graph.table('fact', 'train');
  const sides = direction === 'both' ? [train.out, train.in] : [train[direction]];
  const seen = new Uint8Array(graph.entity.terms.length);
  const reached = new IntList(Int32Array.of(origin));
  seen[origin] = 1;
  for (let hop = 0, next = 0; hop < hops && next < reached.length; hop++) {
    for (const frontierEnd = reached.length; next < frontierEnd; next++) {
      const entity = reached.values[next];
      // All of its neighbours are within reach, and at most one of them is the origin.
      if (cap < Infinity && degrees.int(entity) > cap) return cap;
      for (const side of sides) {
        for (let row = side.start(entity), end = side.start(entity + 1); row < end; row++) {
          const other = side.other(row);
          if (seen[other]) continue;
          seen[other] = 1;
          reached.push(other);
          if (reached.length > cap) return cap;
        }
      }
    }
  }
  return reached.length - 1;
}

/** 1 for each entity at an end of a training triple of the relation. */
function markByRelation(graph: StoredGraph, id: string): Uint8Array {
  const marks = new Uint8Array(graph.entity.terms.length);
  const relation = graph.relation.denseOf(id);
  const { starts, pairs } = graph.table('fact', 'train').out.load();
  for (let head = 0; head < starts.length - 1; head++) {
    for (let at = 2 * starts[head]; at < 2 * starts[head + 1]; at += 2) {
      if (pairs[at] === relation) marks[head] = marks[pairs[at + 1]] = 1;
    }
  }
  return marks;
}

function markByType(graph: StoredGraph, type: string): Uint8Array {
  const marks = new Uint8Array(graph.entity.terms.length);
  const { types } = graph.texts.entity;
  const quoted = JSON.stringify(type);
  for (let first = 0; first < types.length; first += TYPE_SCAN_TERMS) {
    if (!types.joined(first, first + TYPE_SCAN_TERMS).includes(quoted)) continue;
    for (let term = first; term < first + TYPE_SCAN_TERMS; term++) {
      const [dense, json] = [graph.entity.denseOfTerm(term), types.get(term)];
      if (dense !== ABSENT && json.includes(quoted) && parseList(json).includes(type)) marks[dense] = 1;
    }
  }
  return marks;
}

export function listLongTail(graph: StoredGraph, options: LongTailOptions): RankedEntity[] {
  const { type, relation, limit = Infinity } = options;
  const counts = graph.neighborCounts();
  const ofType = type === undefined ? undefined : markByType(graph, type);
  const ofRelation = relation === undefined ? undefined : markByRelation(graph, relation);
  // The entities that pass the filters, and their counts, are packed to the front.
  const entities = new Int32Array(counts.length);
  let kept = 0;
  for (let entity = 0; entity < counts.length; entity++) {
    if (ofType?.[entity] === 0 || ofRelation?.[entity] === 0) continue;
    entities[kept] = entity;
    counts[kept++] = counts[entity];
  }
  const threshold = longTailThreshold(counts.subarray(0, kept), options);

  const byCount: number[][] = [];
  for (let at = 0; at < kept; at++) {
    if (counts[at] > threshold) continue;
    const tied = (byCount[counts[at]] ??= []);
    if (tied.length < limit) tied.push(entities[at]);
  }
  const rows: RankedEntity[] = [];
  byCount.forEach((tied, neighbors) => {
    for (let at = 0; at < tied.length && rows.length < limit; at++) {
      const term = graph.entity.terms.int(tied[at]);
      const id = graph.entity.ids.get(term);
      rows.push({ id, name: graph.texts.entity.names.get(term) || id, neighbors });
    }
  });
  return rows;
}
