// How a graph lies in Neo4j. docs/neo4j.md describes it for those who query it, so a change here is one of format.
import { createHash } from 'node:crypto';
import { KgError, SPLITS, type Split, type TripleRole } from 'keplm/core';
import { ROLES, type DictionaryName } from 'keplm/store';
import type { Connection } from './connection';

export const FORMAT = 1;
export const GRAPH_LABEL = 'KgGraph';
export const PREDICTED = 'PREDICTED';

/** At three bytes to a UTF-16 unit, well within the 8 KB that an index key may take. */
const LONGEST_KEY = 1000;
const INDEX_WAIT_SECONDS = 3600;

export interface NodeKind {
  name: DictionaryName;
  label: string;
  /** The property that is unique in a graph, and the one that holds the whole of an id that is too long for it. */
  key: string;
  fullKey: string;
}

export const KINDS: Record<DictionaryName, NodeKind> = {
  entity: { name: 'entity', label: 'KgEntity', key: 'id', fullKey: 'fullId' },
  relation: { name: 'relation', label: 'KgRelation', key: 'id', fullKey: 'fullId' },
  value: { name: 'value', label: 'KgValue', key: 'value', fullKey: 'fullValue' },
};

/** The triples of one role and split, which have a relationship type to themselves. */
export interface Table {
  role: TripleRole;
  split: Split;
  type: string;
  tail: NodeKind;
}

/** A database has room for only 65,535 types and never frees one, so the predicate is a property. */
export const typeOf = (role: TripleRole, split: Split): string =>
  (split === 'train' ? role : `${split}_${role}`).toUpperCase();

export const TABLES: Table[] = ROLES.flatMap((role) =>
  SPLITS.map((split) => ({
    role,
    split,
    type: typeOf(role, split),
    tail: KINDS[role === 'literal' ? 'value' : 'entity'],
  })),
);

export const typesOf = (tables: Table[]): string => tables.map(({ type }) => type).join('|');
export const FACT_TABLES = TABLES.filter(({ role }) => role === 'fact');

/** A shortened key is longer than any id that stands for itself, so the two kinds cannot meet. */
export function keyOf(id: string): string {
  if (id.length <= LONGEST_KEY) return id;
  const start = id.slice(0, LONGEST_KEY).replace(/[\ud800-\udbff]$/, '');
  return `${start}…${createHash('sha256').update(id).digest('hex')}`;
}

/** Cypher for a node's whole id. */
export const idOf = (node: string, { key, fullKey }: NodeKind): string =>
  `coalesce(${node}.${fullKey}, ${node}.${key})`;

/**
 * Cypher that finds nodes of the graph through the index on `property`. The hint keeps a plan that was made while the
 * database was small from scanning it once it is large.
 */
export const seek = (node: string, { label }: NodeKind, property: string, test: string): string =>
  `MATCH (${node}:${label}) USING INDEX ${node}:${label}(graph, ${property})
   WHERE ${node}.graph = $graph AND ${node}.${property} ${test}`;

export const seekAll = (node: string, kind: NodeKind): string => seek(node, kind, kind.key, 'IS NOT NULL');

/** Cypher for the node that the server gave this number. It is twice as fast as an index, and as `elementId`. */
export const byNumber = (node: string, { label }: NodeKind, number: string): string =>
  `MATCH (${node}:${label}) WHERE id(${node}) = toInteger(${number})`;

/** A graph's name becomes a part of labels and of the names of indexes. */
export function checkGraphName(name: string): string {
  if (/^[\p{L}\p{N}][\p{L}\p{N}_.-]{0,63}$/u.test(name)) return name;
  const remedy = 'Use up to 64 letters, digits, dots, dashes and underscores, starting with a letter or a digit';
  throw new KgError('KG_USAGE', 'That cannot be the name of a graph', remedy);
}

const SCHEMA: Record<string, string> = Object.fromEntries([
  ['kg_graph_name', `CONSTRAINT kg_graph_name IF NOT EXISTS FOR (n:${GRAPH_LABEL}) REQUIRE n.name IS UNIQUE`],
  ...Object.values(KINDS).map(({ name, label, key }) => [
    `kg_${name}_key`,
    `CONSTRAINT kg_${name}_key IF NOT EXISTS FOR (n:${label}) REQUIRE (n.graph, n.${key}) IS UNIQUE`,
  ]),
  ...[KINDS.entity, KINDS.relation].flatMap(({ name, label }) =>
    ['order', 'index'].map((property) => [
      `kg_${name}_${property}`,
      `INDEX kg_${name}_${property} IF NOT EXISTS FOR (n:${label}) ON (n.graph, n.${property})`,
    ]),
  ),
]);

export async function awaitIndex(connection: Connection, name: string): Promise<void> {
  await connection.write(`CALL db.awaitIndex($name, ${INDEX_WAIT_SECONDS})`, { name });
}

/** Creates only what is missing, so that a user without the right to change the schema can import once it is there. */
export async function ensureSchema(connection: Connection): Promise<void> {
  const online = (await connection.read("SHOW INDEXES YIELD name, state WHERE state = 'ONLINE' RETURN name")).flat();
  for (const [name, definition] of Object.entries(SCHEMA)) {
    if (online.includes(name)) continue;
    await connection.write(`CREATE ${definition}`);
    await awaitIndex(connection, name);
  }
}
