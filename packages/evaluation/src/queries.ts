import { Random, range, type IndexedGraph, type IndexedTriples, type LinkQueries } from 'keplm/core';

export interface AnsweredQueries extends LinkQueries {
  answers: Int32Array;
}

/** Query 2i asks for the tail of triple i, and query 2i + 1 for its head. `chosen` picks some by that numbering. */
export function directedQueries(
  triples: IndexedTriples,
  relationCount: number,
  chosen = range((2 * triples.length) / 3),
): AnsweredQueries {
  const [anchors, relations, answers] = [0, 1, 2].map(() => new Int32Array(chosen.length));
  for (let index = 0; index < chosen.length; index++) {
    const at = 3 * (chosen[index] >>> 1);
    const side = chosen[index] & 1;
    anchors[index] = triples[at + 2 * side];
    relations[index] = triples[at + 1] + side * relationCount;
    answers[index] = triples[at + 2 - 2 * side];
  }
  return { anchors, relations, answers };
}

export function selectTriples(triples: IndexedTriples, rows: Int32Array): IndexedTriples {
  const selected = new Int32Array(3 * rows.length);
  for (let at = 0; at < selected.length; at++) selected[at] = triples[3 * rows[Math.floor(at / 3)] + (at % 3)];
  return selected;
}

/** At most `count` of the triples, the same ones for the same seed. */
export function sampleTriples(triples: IndexedTriples, count: number, seed: number): IndexedTriples {
  if (triples.length <= 3 * count) return triples;
  return selectTriples(
    triples,
    new Random(seed)
      .permutation(triples.length / 3)
      .slice(0, count)
      .sort(),
  );
}

/** For each query, its distinct answers among `sources`, ascending. One scan, with no index over the whole graph. */
export function knownAnswers(
  graph: IndexedGraph,
  { anchors, relations }: LinkQueries,
  sources: IndexedTriples[] = Object.values(graph.triples),
): Int32Array[] {
  const relationCount = graph.relations.ids.length;
  const keyOf = (anchor: number, relation: number): number => anchor * 2 * relationCount + relation;
  const isAnchor = new Uint8Array(graph.entities.ids.length);
  const found = new Map<number, number[]>();
  anchors.forEach((anchor, index) => {
    isAnchor[anchor] = 1;
    found.set(keyOf(anchor, relations[index]), []);
  });
  for (const triples of sources) {
    for (let at = 0; at < triples.length; at += 3) {
      const head = triples[at];
      const tail = triples[at + 2];
      if (isAnchor[head]) found.get(keyOf(head, triples[at + 1]))?.push(tail);
      if (isAnchor[tail]) found.get(keyOf(tail, triples[at + 1] + relationCount))?.push(head);
    }
  }
  const distinct = (answers: number[]): Int32Array =>
    Int32Array.from(answers)
      .sort()
      .filter((answer, at, all) => answer !== all[at - 1]);
  const lists = new Map(Array.from(found, ([key, answers]) => [key, distinct(answers)]));
  return Array.from(anchors, (anchor, index) => lists.get(keyOf(anchor, relations[index]))!);
}

/** The first place in an ascending list that holds `value` or more. */
export function lowerBound(sorted: Int32Array, value: number): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

export const includesSorted = (sorted: Int32Array, value: number): boolean =>
  sorted[lowerBound(sorted, value)] === value;

/** For each of `triples`, whether `source` holds it too. */
export function occursIn(graph: IndexedGraph, triples: IndexedTriples, source: IndexedTriples): boolean[] {
  const queries = directedQueries(
    triples,
    graph.relations.ids.length,
    range(triples.length / 3).map((row) => 2 * row),
  );
  return knownAnswers(graph, queries, [source]).map((known, row) => includesSorted(known, queries.answers[row]));
}
