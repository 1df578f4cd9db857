// Queries for people: they take names as well as ids, and give names back. They work on any GraphStore.
import type {
  Direction,
  EntityText,
  GraphStore,
  LongTailOptions,
  RankedEntity,
  Split,
  StoredTriple,
  TermKind,
  TriplePattern,
} from 'keplm/core';
import { meaningsOf, resolveId, resolveOptional, resolveType } from './resolve';

const DEFAULT_LIMIT = 50;
const CARD_FACTS = 10;

export interface Paging {
  /** Default 50. */
  limit?: number;
  offset?: number;
}

/** A name is the id, where there is none. */
export interface NamedTriple extends StoredTriple {
  headName: string;
  relationName: string;
  tailName: string;
}

export interface TriplePage {
  triples: NamedTriple[];
  /** Whether the limit left some out. */
  more: boolean;
}

export interface Neighbor {
  id: string;
  name: string;
  relation: string;
  relationName: string;
  direction: Exclude<Direction, 'both'>;
}

export interface NeighborOptions extends Paging {
  direction?: Direction;
  relation?: string;
  /** Default `train`, on which neighbour counts rest. */
  split?: Split;
}

export interface NeighborPage {
  id: string;
  /** One for each triple, so an entity that is linked in two ways comes twice. */
  neighbors: Neighbor[];
  more: boolean;
}

export interface EntityCard extends Required<EntityText> {
  /** The name of each of `types`. */
  typeNames: string[];
  neighbors: Record<Direction, number>;
  literals: { relation: string; relationName: string; value: string }[];
  /** The first few training facts in each direction. */
  facts: Neighbor[];
}

async function namesOf(store: GraphStore, of: TermKind, ids: string[]): Promise<(id: string) => string> {
  const texts = await store.describe(of, [...new Set(ids)]);
  const names = new Map(texts.map((text) => [text?.id, text?.name]));
  return (id) => names.get(id) ?? id;
}

/** One page of the matches of several patterns in a row, and for each the pattern that it matched. */
async function pageOf(
  store: GraphStore,
  patterns: TriplePattern[],
  { limit = DEFAULT_LIMIT, offset = 0 }: Paging,
): Promise<TriplePage & { sources: TriplePattern[] }> {
  const found: StoredTriple[] = [];
  const sources: TriplePattern[] = [];
  let seen = 0;
  for (const pattern of patterns) {
    if (seen > offset + limit) break;
    for await (const page of store.triples(pattern)) {
      for (const triple of page) {
        if (++seen <= offset || found.length >= limit) continue;
        found.push(triple);
        sources.push(pattern);
      }
      if (seen > offset + limit) break;
    }
  }
  const entityName = await namesOf(
    store,
    'entity',
    found.flatMap(({ head, tail }) => [head, tail]),
  );
  const relationName = await namesOf(
    store,
    'relation',
    found.map(({ relation }) => relation),
  );
  const triples = found.map((triple) => ({
    ...triple,
    headName: entityName(triple.head),
    relationName: relationName(triple.relation),
    tailName: triple.literal ? triple.tail : entityName(triple.tail),
  }));
  return { triples, more: seen > offset + limit, sources };
}

/** A tail may be a plain value, an entity, or both at once. */
async function tailPatterns(store: GraphStore, tail?: string): Promise<TriplePattern[]> {
  if (tail === undefined) return [{}];
  const asValue = { tail, role: 'literal' } as const;
  const isValue = (await pageOf(store, [asValue], { limit: 0 })).more;
  if (isValue && (await meaningsOf(store, 'entity', tail)).length === 0) return [asValue];
  const id = await resolveId(store, 'entity', tail);
  return [{ tail: id, role: 'fact' }, asValue, { tail: id, role: 'negative' }];
}

/** Without a `role`, facts and literals match. Triples labelled as false come only when asked for. */
export async function findTriples(store: GraphStore, options: TriplePattern & Paging): Promise<TriplePage> {
  const head = await resolveOptional(store, 'entity', options.head);
  const relation = await resolveOptional(store, 'relation', options.relation);
  const tails = await tailPatterns(store, options.tail);
  const patterns = (options.role ? [options.role] : (['fact', 'literal'] as const)).flatMap((role) =>
    tails
      .filter((tail) => (tail.role ?? role) === role)
      .map(({ tail }) => ({ head, relation, tail, split: options.split, role })),
  );
  const { triples, more } = await pageOf(store, patterns, options);
  return { triples, more };
}

export async function findNeighbors(
  store: GraphStore,
  entity: string,
  options: NeighborOptions,
): Promise<NeighborPage> {
  const { direction = 'both', split = 'train' } = options;
  const id = await resolveId(store, 'entity', entity);
  const shared = { relation: await resolveOptional(store, 'relation', options.relation), split, role: 'fact' } as const;
  const [out, into] = [
    { ...shared, head: id },
    { ...shared, tail: id },
  ];
  const { triples, more, sources } = await pageOf(
    store,
    { both: [out, into], out: [out], in: [into] }[direction],
    options,
  );
  const neighbors = triples.map(({ head, headName, relation, relationName, tail, tailName }, i): Neighbor =>
    sources[i] === out
      ? { id: tail, name: tailName, relation, relationName, direction: 'out' }
      : { id: head, name: headName, relation, relationName, direction: 'in' },
  );
  return { id, neighbors, more };
}

export async function entityCard(store: GraphStore, entity: string): Promise<EntityCard> {
  const id = await resolveId(store, 'entity', entity);
  const [{ name = id, aliases = [], description = '', types = [] } = {}] = await store.describe('entity', [id]);
  const count = (direction: Direction): Promise<number> => store.countNeighbors(id, { direction });
  const facts = async (direction: Direction): Promise<Neighbor[]> =>
    (await findNeighbors(store, id, { direction, limit: CARD_FACTS })).neighbors;
  const { triples: literals } = await pageOf(store, [{ head: id, role: 'literal' }], { limit: Infinity });
  return {
    id,
    name,
    aliases,
    description,
    types,
    typeNames: types.map(await namesOf(store, 'entity', types)),
    neighbors: { both: await count('both'), out: await count('out'), in: await count('in') },
    literals: literals.map(({ relation, relationName, tail }) => ({ relation, relationName, value: tail })),
    facts: [...(await facts('out')), ...(await facts('in'))],
  };
}

export async function listLongTail(store: GraphStore, options: LongTailOptions): Promise<RankedEntity[]> {
  return store.longTail({
    ...options,
    type: options.type === undefined ? undefined : await resolveType(store, options.type),
    relation: await resolveOptional(store, 'relation', options.relation),
  });
}

export interface RelationSummary {
  id: string;
  name: string;
  /** In all splits. */
  facts: number;
}

/** Every known relation, the most used first. One that has only literals or text has no facts. */
export async function summarizeRelations(store: GraphStore): Promise<RelationSummary[]> {
  const { relations, triples } = await store.snapshot();
  const counts = new Int32Array(relations.ids.length);
  for (const rows of Object.values(triples)) for (let at = 1; at < rows.length; at += 3) counts[rows[at]]++;
  const factsOf = new Map([...relations.ids].map((id, relation) => [id, counts[relation]]));
  const summaries: RelationSummary[] = [];
  for await (const page of store.texts('relation', { descriptions: false })) {
    for (const { id, name = id } of page) summaries.push({ id, name, facts: factsOf.get(id) ?? 0 });
  }
  return summaries.sort((a, b) => b.facts - a.facts);
}
