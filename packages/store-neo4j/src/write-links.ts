import { inFlight, ranges, type Change } from './change';
import { byNumber, KINDS, typesOf, type Table } from './schema';

const BATCH_ROWS = 10_000;
/** Counting costs as much as a node has relationships, so fewer make a batch. */
const BATCH_COUNTS = 5000;

/** Triples of one table, with what turns their numbers into the server's. */
export interface Links {
  table: Table;
  /** [rows, 3] */
  rows: Int32Array;
  heads: Float64Array;
  tails: Float64Array;
  relationKey(relation: number): string;
}

const matchEnds = ({ tail }: Table): string =>
  `UNWIND range(0, size($batch.heads) - 1) AS i
   ${byNumber('h', KINDS.entity, '$batch.heads[i]')} ${byNumber('t', tail, '$batch.tails[i]')}
   WITH h, t, $batch.keys[toInteger($batch.relations[i])] AS relation`;

function writeRows(
  change: Change,
  { table, rows, heads, tails, relationKey }: Links,
  statement: (isRetry: boolean) => string,
  advance: (rows: number) => void,
): Promise<void> {
  return inFlight(ranges(rows.length / 3, BATCH_ROWS), async ([from, to]) => {
    const batch = { heads: [] as number[], tails: [] as number[], relations: [] as number[], keys: [] as string[] };
    const places = new Map<number, number>();
    for (let at = 3 * from; at < 3 * to; at += 3) {
      const relation = rows[at + 1];
      if (!places.has(relation)) places.set(relation, batch.keys.push(relationKey(relation)) - 1);
      batch.heads.push(heads[rows[at]]);
      batch.relations.push(places.get(relation)!);
      batch.tails.push(tails[rows[at + 2]]);
    }
    await change.write(statement, batch, table);
    advance(to - from);
  });
}

/**
 * Adds the rows that none of the tables in `unlessIn` has. The rows are distinct, so into an empty table they need
 * no look-up at all. A look-up starts from the end with fewer relationships, so a hub does not slow it.
 */
export function createLinks(
  change: Change,
  links: Links,
  unlessIn: Table[],
  advance: (rows: number) => void,
): Promise<void> {
  const { table } = links;
  const statement = (isRetry: boolean): string => {
    const types = typesOf(isRetry && unlessIn.length === 0 ? [table] : unlessIn);
    return `${matchEnds(table)} ${types && `WHERE NOT EXISTS { (h)-[:${types} {relation: relation}]->(t) }`}
      CREATE (h)-[:${table.type} {relation: relation}]->(t) RETURN count(*)`;
  };
  return writeRows(change, links, statement, advance);
}

export function deleteLinks(change: Change, links: Links, advance: (rows: number) => void): Promise<void> {
  const { table } = links;
  const cypher = `${matchEnds(table)} MATCH (h)-[r:${table.type} {relation: relation}]->(t) DELETE r RETURN -count(*)`;
  return writeRows(change, links, () => cypher, advance);
}

/** Has the server count the neighbours of these nodes, and keep the counts. */
export function recountNeighbors(change: Change, nodes: Float64Array, advance: (nodes: number) => void): Promise<void> {
  const cypher = `UNWIND $batch.nodes AS node ${byNumber('e', KINDS.entity, 'node')}
    SET e.neighbors = COUNT { MATCH (e)-[:FACT]-(other) WHERE other <> e RETURN DISTINCT other }`;
  return inFlight(ranges(nodes.length, BATCH_COUNTS), async ([from, to]) => {
    await change.write(() => cypher, { nodes: Array.from(nodes.subarray(from, to)) });
    advance(to - from);
  });
}
