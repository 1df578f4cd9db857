import { KgError, StringColumn, type IndexedGraph, type SourceLocation } from 'keplm/core';
import { located, namedAt, resolver, type Named } from './resolve-names';

/** An entity's id or name, or the description of one that the graph need not have. */
export type EntityPart = string | { text: string };

export interface TripleParts {
  head?: EntityPart;
  relation?: string;
  tail?: EntityPart;
}

/** -1 stands for a part that was left out. */
export type IndexedParts = Record<keyof TripleParts, number>;

/** An entity that was given by its description has an empty id, and that text as its name. */
export type NamedParts = Partial<Record<keyof TripleParts, Named>>;

function appended(column: StringColumn, strings: string[]): StringColumn {
  const added = StringColumn.from(strings);
  const offsets = new Uint32Array(column.offsets.length + strings.length);
  offsets.set(column.offsets);
  offsets.set(
    added.offsets.map((offset) => offset + column.bytes.length),
    column.length,
  );
  return new StringColumn(Buffer.concat([column.bytes, added.bytes]), offsets);
}

/** The graph with an entity for each text added at its end. */
export function withDescribed(graph: IndexedGraph, texts: string[]): IndexedGraph {
  if (texts.length === 0) return graph;
  const { ids, names, descriptions } = graph.entities;
  return {
    ...graph,
    entities: {
      ids: appended(
        ids,
        texts.map(() => ''),
      ),
      // As a name too, for a model that reads names alone.
      names: appended(names, texts),
      descriptions: descriptions && appended(descriptions, texts),
    },
  };
}

/** Looks up the parts. Those given as text are `described`, and `scored` is the graph with them added. */
export function indexParts(
  graph: IndexedGraph,
  asked: (TripleParts & { at?: SourceLocation })[],
): { described: string[]; scored: IndexedGraph; parts: IndexedParts[] } {
  const entities = asked.flatMap(({ head, tail }) => [head ?? [], tail ?? []].flat());
  const texts = entities.flatMap((part) => (typeof part === 'string' ? [] : [part.text]));
  if (texts.some((text) => typeof text !== 'string' || text.trim() === ''))
    throw new KgError('KG_USAGE', 'A description is empty', 'Say in a few words what the entity is');
  const entityOf = resolver(
    graph.entities,
    'entity',
    entities.filter((part) => typeof part === 'string'),
  );
  const relationOf = resolver(
    graph.relations,
    'relation',
    asked.flatMap(({ relation }) => relation ?? []),
  );
  let next = graph.entities.ids.length;
  const indexOf = (part?: EntityPart): number =>
    part === undefined ? -1 : typeof part === 'string' ? entityOf(part) : next++;
  const parts = asked.map(({ head, relation, tail, at }) =>
    located(at, () => ({
      head: indexOf(head),
      relation: relation === undefined ? -1 : relationOf(relation),
      tail: indexOf(tail),
    })),
  );
  return { described: texts, scored: withDescribed(graph, texts), parts };
}

export const nameParts = ({ entities, relations }: IndexedGraph, parts: IndexedParts): NamedParts =>
  Object.fromEntries(
    Object.entries(parts)
      .filter(([, index]) => index >= 0)
      .map(([part, index]) => [part, namedAt(part === 'relation' ? relations : entities, index)]),
  );
