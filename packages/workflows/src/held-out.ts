import {
  InputError,
  KgError,
  unpackTriples,
  type IndexedGraph,
  type IndexedTriples,
  type JobControl,
  type Split,
  type Triple,
} from 'keplm/core';
import { readGraph } from 'keplm/ingest';
import { located, resolver } from './resolve-names';

export interface HeldOutOptions extends JobControl {
  /** `test` by default. */
  split?: Split;
  /** A file of triples, in place of a split. */
  data?: string;
}

export interface HeldOut {
  /** The split's name, or the file's. */
  name: string;
  facts: IndexedTriples;
  /** Triples labelled as false. */
  negatives: IndexedTriples;
}

/** The links of a file in any format that `kg import` reads. */
export async function readTriples(
  file: string,
  { reporter, signal, encoding }: JobControl & { encoding?: string },
): Promise<(Triple & { negative: boolean })[]> {
  const triples: (Triple & { negative: boolean })[] = [];
  // Naming a split keeps the reader from taking one from the file's name, and saying so.
  for await (const batch of readGraph([file], { reporter, signal, encoding, split: 'train' })) {
    if (batch.kind !== 'triples' || batch.role === 'literal') continue;
    for (const triple of unpackTriples(batch)) triples.push({ ...triple, negative: batch.role === 'negative' });
  }
  return triples;
}

/** A file's distinct triples, by the graph's ids or names. */
async function readHeldOut(file: string, graph: IndexedGraph, control: JobControl): Promise<HeldOut> {
  const triples = await readTriples(file, control);
  if (triples.every(({ negative }) => negative))
    throw new InputError({ file }, 'it holds no triples that are true', 'Give a file of head, relation and tail');
  const entityOf = resolver(
    graph.entities,
    'entity',
    triples.flatMap(({ head, tail }) => [head, tail]),
  );
  const relationOf = resolver(
    graph.relations,
    'relation',
    triples.map(({ relation }) => relation),
  );
  const [facts, negatives] = [false, true].map((wanted) => {
    const rows = located({ file }, () =>
      triples
        .filter(({ negative }) => negative === wanted)
        .map(({ head, relation, tail }) => [entityOf(head), relationOf(relation), entityOf(tail)]),
    );
    return Int32Array.from([...new Map(rows.map((row) => [row.join(), row])).values()].flat());
  });
  return { name: file, facts, negatives };
}

export async function heldOutOf(
  graph: IndexedGraph,
  { split = 'test', data, ...control }: HeldOutOptions,
): Promise<HeldOut> {
  if (data !== undefined) return readHeldOut(data, graph, control);
  if (graph.triples[split].length === 0) {
    throw new KgError(
      'KG_NOT_FOUND',
      `The run's graph has no ${split} triples`,
      'Give --split valid or --data FILE, or make splits with kg split and train again',
    );
  }
  return {
    name: split,
    facts: graph.triples[split],
    negatives: split === 'train' ? new Int32Array() : graph.negatives[split],
  };
}
