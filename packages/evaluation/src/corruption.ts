import { Random, range, type IndexedGraph, type IndexedTriples } from 'keplm/core';
import { directedQueries, includesSorted, knownAnswers } from './queries';

/** Random draws before the entities are looked through in turn, which ends even where every corruption is a fact. */
const DRAWS = 32;

/** A random one of `entities` that `isFalse` accepts, if there is one. */
export function drawFalse(
  entities: Int32Array,
  isFalse: (entity: number) => boolean,
  random: Random,
): number | undefined {
  for (let draw = 0; draw < DRAWS; draw++) {
    const entity = entities[random.below(entities.length)];
    if (isFalse(entity)) return entity;
  }
  const left = entities.filter(isFalse);
  return left[random.below(left.length)];
}

/** For graphs without labelled negatives: each triple with its head or tail replaced, so that no split holds it. */
export function corruptTriples(graph: IndexedGraph, triples: IndexedTriples, seed = 0): IndexedTriples {
  const random = new Random(seed);
  const chosen = range(triples.length / 3).map((row) => 2 * row + random.below(2));
  const queries = directedQueries(triples, graph.relations.ids.length, chosen);
  const entities = range(graph.entities.ids.length);
  const rows = knownAnswers(graph, queries, [...Object.values(graph.triples), triples]).flatMap((known, row) => {
    const entity = drawFalse(entities, (entity) => !includesSorted(known, entity), random);
    return entity === undefined
      ? []
      : [...triples.subarray(3 * row, 3 * row + 3).with(chosen[row] & 1 ? 0 : 2, entity)];
  });
  return Int32Array.from(rows);
}
