import {
  DIRECTIONS,
  foldLabel,
  KgError,
  type Direction,
  type GraphStats,
  type GraphStore,
  type LongTailOptions,
  type NeighborCountOptions,
  type RankedEntity,
  type SearchHit,
  type TriplePattern,
} from 'keplm/core';
import * as queries from 'keplm/store';
import { withStore, type StoreOptions } from './open-store';

const DEFAULT_SEARCH_LIMIT = 20;
const LEAST = { hops: 1, cap: 1, limit: 0, offset: 0, maxNeighbors: 0 };

type Bounded = Partial<Record<keyof typeof LEAST | 'percentile', number>> & { direction?: Direction };

function checkBounds(options: Bounded): void {
  const refuse = (name: keyof Bounded, expected: string): never => {
    throw new KgError('KG_USAGE', `${name} cannot be ${options[name]}`, `Give ${expected}`);
  };
  for (const name of Object.keys(LEAST) as (keyof typeof LEAST)[]) {
    const value = options[name] ?? Infinity;
    if (value < LEAST[name] || Math.floor(value) !== value) refuse(name, `a whole number from ${LEAST[name]} up`);
  }
  const { percentile = 100, direction = 'both' } = options;
  if (!(percentile > 0 && percentile <= 100)) refuse('percentile', 'a number above 0, up to 100');
  if (!DIRECTIONS.includes(direction)) refuse('direction', `one of ${DIRECTIONS.join(', ')}`);
}

function ask<Result>(options: StoreOptions & Bounded, query: (store: GraphStore) => Promise<Result>): Promise<Result> {
  checkBounds(options);
  return withStore(options.store, {}, query);
}

export function graphStats(options: StoreOptions): Promise<GraphStats> {
  return ask(options, (store) => store.stats());
}

/** Wherever these jobs take an entity, a relation or a type, it may be an id, a name or an alias. */
export function describeEntity(options: StoreOptions & { entity: string }): Promise<queries.EntityCard> {
  return ask(options, (store) => queries.entityCard(store, options.entity));
}

export function listRelations(options: StoreOptions): Promise<queries.RelationSummary[]> {
  return ask(options, queries.summarizeRelations);
}

export function listNeighbors(
  options: StoreOptions & queries.NeighborOptions & { entity: string },
): Promise<queries.NeighborPage> {
  return ask(options, (store) => queries.findNeighbors(store, options.entity, options));
}

export function findTriples(options: StoreOptions & TriplePattern & queries.Paging): Promise<queries.TriplePage> {
  return ask(options, (store) => queries.findTriples(store, options));
}

export function searchEntities(options: StoreOptions & { text: string; limit?: number }): Promise<SearchHit[]> {
  const text = options.text.trim();
  if (foldLabel(text) === '') throw new KgError('KG_USAGE', 'There is nothing to search for', 'Give a part of a name');
  return ask(options, (store) => store.search(text, options.limit ?? DEFAULT_SEARCH_LIMIT));
}

export interface NeighborCount {
  id: string;
  count: number;
  /** Present where counting stopped at the cap: there may be more. */
  capped?: true;
}

export function countNeighbors(
  options: StoreOptions & NeighborCountOptions & { entities: string[] },
): Promise<NeighborCount[]> {
  return ask(options, async (store) => {
    const counts: NeighborCount[] = [];
    for (const entity of options.entities) {
      const id = await queries.resolveId(store, 'entity', entity);
      const count = await store.countNeighbors(id, options);
      counts.push(count === options.cap ? { id, count, capped: true } : { id, count });
    }
    return counts;
  });
}

export function longTail(options: StoreOptions & LongTailOptions): Promise<RankedEntity[]> {
  return ask(options, (store) => queries.listLongTail(store, options));
}

export function splitGraph(options: StoreOptions & queries.SplitOptions): Promise<queries.SplitResult> {
  return withStore(options.store, { resplit: true }, (store) => queries.splitStore(store, options));
}

export function auditGraph(options: StoreOptions): Promise<queries.Audit> {
  return ask(options, queries.auditStore);
}
