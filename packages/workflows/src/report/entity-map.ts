import { Random, type IndexedGraph } from 'keplm/core';
import type { EntityMap } from 'keplm/report';
import { UMAP } from 'umap-js';
import { namedAt } from '../resolve-names';
import { highest, sampleOf } from './sampling';

const POINTS = 1000;
const HUBS = 40;
const GROUPS = 8;
const LEAST_GROUP = 3;
/** UMAP needs a few neighbours for each point. */
export const LEAST_POINTS = 8;

/** Takes the hub with the most points among its neighbours, then the same of the points that are left, and so on. */
function groupByHub(
  train: Int32Array,
  entityCount: number,
  entities: number[],
  hubCount: number,
): { hubs: number[]; groups: number[] } {
  const pointOf = new Int32Array(entityCount).fill(-1);
  entities.forEach((entity, point) => (pointOf[entity] = point));
  const members = Array.from({ length: hubCount }, () => new Set<number>());
  for (let at = 0; at < train.length; at += 3) {
    const head = pointOf[train[at]];
    const tail = head < 0 ? -1 : pointOf[train[at + 2]];
    if (tail < 0) continue;
    members[head]?.add(tail);
    members[tail]?.add(head);
  }
  const [hubs, groups] = [[] as number[], entities.map(() => -1)];
  while (hubs.length < GROUPS) {
    const left = members.map((points) => [...points].filter((point) => groups[point] < 0));
    const [hub] = highest(
      Int32Array.from(left, ({ length }) => length),
      1,
    );
    if (left[hub].length < LEAST_GROUP) break;
    for (const point of [...left[hub], hub]) if (groups[point] < 0) groups[point] = hubs.length;
    hubs.push(entities[hub]);
  }
  return { hubs, groups };
}

/** [points, 2], within the unit square. Vectors are compared by direction, since a length mostly tells a frequency. */
function layOut(vectors: Float32Array, points: number): number[][] {
  const dim = vectors.length / points;
  const rows = Array.from({ length: points }, (_, point) => {
    const row = Array.from(vectors.subarray(point * dim, (point + 1) * dim));
    const length = Math.hypot(...row) || 1;
    return row.map((value) => value / length);
  });
  const random = new Random(0);
  const nNeighbors = Math.min(15, points >> 2);
  const places = new UMAP({ nNeighbors, nEpochs: 200, minDist: 0.5, random: () => random.next() }).fit(rows);
  const [least, most] = [Math.min, Math.max].map((pick) =>
    [0, 1].map((axis) => pick(...places.map((place) => place[axis]))),
  );
  return places.map((place) =>
    place.map((value, axis) => +((value - least[axis]) / (most[axis] - least[axis] || 1)).toFixed(3)),
  );
}

/** A map of the hubs and a sample of the other entities. `neighbors` is by entity. */
export async function mapEntities(
  graph: IndexedGraph,
  neighbors: Int32Array,
  vectorsOf: (entities: Int32Array) => Promise<Float32Array>,
): Promise<EntityMap> {
  const best = new Set(highest(neighbors, HUBS));
  const entities = [...best, ...sampleOf(neighbors.length, POINTS - best.size, (entity) => !best.has(entity))];
  const places = layOut(await vectorsOf(Int32Array.from(entities)), entities.length);
  const { hubs, groups } = groupByHub(graph.triples.train, neighbors.length, entities, best.size);
  const nameOf = (entity: number): string => namedAt(graph.entities, entity).name.replace(/(?<=^.{80}).+/su, '…');
  return {
    entities: neighbors.length,
    groups: hubs.map(nameOf),
    points: entities.map((entity, point) => {
      const [x, y] = places[point];
      return { name: nameOf(entity), x, y, neighbors: neighbors[entity], group: groups[point] };
    }),
  };
}
