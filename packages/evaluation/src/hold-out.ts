import { Random, range, type IndexedGraph, type IndexedTriples } from 'keplm/core';
import { occursIn, selectTriples } from './queries';

const SHARE = 0.05;
const MOST = 2000;

/**
 * Gives a graph with no validation split one: a seeded share of its training triples. No entity or relation loses its
 * last training triple, and none of `alreadyLearned` is taken.
 */
export function withValidationSplit(
  graph: IndexedGraph,
  seed: number,
  alreadyLearned: IndexedTriples = new Int32Array(),
): IndexedGraph {
  const { train, valid } = graph.triples;
  if (valid.length > 0) return graph;
  const count = train.length / 3;
  const entityUses = new Int32Array(graph.entities.ids.length);
  const relationUses = new Int32Array(graph.relations.ids.length);
  const use = (row: number, change: number): number => {
    entityUses[train[3 * row]] += change;
    entityUses[train[3 * row + 2]] += change;
    relationUses[train[3 * row + 1]] += change;
    return Math.min(entityUses[train[3 * row]], entityUses[train[3 * row + 2]], relationUses[train[3 * row + 1]]);
  };
  for (let row = 0; row < count; row++) use(row, 1);

  const offered = new Random(seed).permutation(count).slice(0, 100 * MOST);
  const learned = occursIn(graph, selectTriples(train, offered), alreadyLearned);
  const held = new Set<number>();
  for (const [at, row] of offered.entries()) {
    if (held.size >= Math.min(MOST, SHARE * count)) break;
    if (learned[at]) continue;
    if (use(row, -1) > 0) held.add(row);
    else use(row, 1);
  }
  const kept = range(count).filter((row) => !held.has(row));
  return {
    ...graph,
    triples: {
      ...graph.triples,
      train: selectTriples(train, kept),
      valid: selectTriples(train, Int32Array.from(held).sort()),
    },
  };
}
