// Reads a graph that keplm did not write. Every transaction is a reading one, so the server refuses any change.
import { KgError, notFound, packTriples, type EntityText, type GraphBatch, type JobControl } from 'keplm/core';
import { withConnection, type Connection, type ServerOptions, type Values } from './connection';
import { GRAPH_LABEL, KINDS } from './schema';

/** Where several properties are named, each node uses the first that it has. */
export interface ForeignMapping {
  id: string[];
  name?: string[];
  description?: string[];
  /** Strings, or lists of them. */
  aliases?: string[];
  /** Only nodes with one of these labels, and the relationships among them. By default all that are not keplm's. */
  labels?: string[];
  /** Only relationships of these types. */
  types?: string[];
  /** The property that names a relationship's relation. Where there is none, its type does. */
  relation?: string;
  /** Writes ids as `Label:id`, for graphs whose ids are unique only within a label. */
  prefixLabel?: boolean;
}

const OURS = [GRAPH_LABEL, ...Object.values(KINDS).map(({ label }) => label)].join('|');

const isChosen = (node: string): string =>
  `NOT ${node}:${OURS} AND ($labels = [] OR any(label IN labels(${node}) WHERE label IN $labels))`;

/** Numbers and dates become text on the server, where a 64-bit id is still exact. */
const strings = (node: string, properties: string): string =>
  `[text IN toStringList(reduce(found = [], key IN $${properties} | found + coalesce(${node}[key], []))) WHERE text <> '']`;

/** The first in alphabetical order, since the server's own order differs between databases. */
const labelOf = (node: string): string => `reduce(first = null, label IN labels(${node}) |
  CASE WHEN ($labels = [] OR label IN $labels) AND (first IS NULL OR label < first) THEN label ELSE first END)`;

const idOf = (node: string): string =>
  `CASE WHEN $prefixLabel THEN coalesce(${labelOf(node)}, '') + ':' ELSE '' END + head(${strings(node, 'id')})`;

async function checkNames(connection: Connection, mapping: ForeignMapping): Promise<void> {
  const { id, name = [], description = [], aliases = [], labels = [], types = [], relation } = mapping;
  for (const [what, procedure, names] of [
    ['label', 'labels', labels],
    ['relationship type', 'relationshipTypes', types],
    ['property', 'propertyKeys', [...id, ...name, ...description, ...aliases, ...(relation ? [relation] : [])]],
  ] as const) {
    const known = (await connection.read<[string]>(`CALL db.${procedure}()`)).flat();
    const unknown = names.find((each) => !known.includes(each));
    if (unknown !== undefined) throw notFound(what, unknown, known, `CALL db.${procedure}() lists them`);
  }
}

/** A node with no id would be lost, and two with one id would become one entity. */
async function checkIds(connection: Connection, values: Values): Promise<void> {
  const rows = await connection.read<[id: string | null, nodes: number, labels: string[]]>(
    `MATCH (n) WHERE ${isChosen('n')} WITH ${idOf('n')} AS id, count(*) AS nodes, min(labels(n)) AS labels
     WHERE id IS NULL OR nodes > 1 RETURN id, nodes, labels LIMIT 1`,
    values,
  );
  for (const [id, nodes, labels] of rows) {
    const example = `such as one labelled ${labels.join(':') || 'with nothing'}`;
    throw id === null
      ? new KgError(
          'KG_BAD_INPUT',
          `${nodes} of the nodes have no id, ${example}`,
          'Name their property with a further --id, or leave them out with --label',
        )
      : new KgError(
          'KG_BAD_INPUT',
          `${nodes} nodes have the id "${id}", ${example}`,
          'Name a property that is unique, or pass --prefix-label if it is unique within each label',
        );
  }
}

async function* readBatches(
  connection: Connection,
  values: Values,
  { reporter }: JobControl,
): AsyncGenerator<GraphBatch> {
  const task = reporter?.task('Reading');
  let read = 0;
  const nodes = connection.stream<[string, string | null, string | null, string[], string[]]>(
    `MATCH (n) WHERE ${isChosen('n')} RETURN ${idOf('n')}, head(${strings('n', 'name')}),
     head(${strings('n', 'description')}), ${strings('n', 'aliases')}, labels(n)`,
    values,
  );
  for await (const page of nodes) {
    const texts = page.map(([id, name, description, aliases, types]): EntityText => {
      return { id, name: name ?? undefined, description: description ?? undefined, aliases, types: types.sort() };
    });
    read += page.length;
    task?.update(read);
    yield { kind: 'text', of: 'entity', texts };
  }
  if (read === 0) {
    const remedy = 'Check the database and the labels. For a graph that keplm wrote, use kg neo4j copy';
    throw new KgError('KG_NOT_FOUND', `There are no nodes to import at ${connection.label}`, remedy);
  }
  const relationships = connection.stream<string[]>(
    `MATCH (h)-[r]->(t) WHERE ($types = [] OR type(r) IN $types) AND ${isChosen('h')} AND ${isChosen('t')}
     RETURN ${idOf('h')}, coalesce(head(${strings('r', 'relation')}), type(r)), ${idOf('t')}`,
    values,
  );
  for await (const page of relationships) {
    read += page.length;
    task?.update(read);
    yield packTriples(page.map(([head, relation, tail]) => ({ head, relation, tail })));
  }
  task?.finish();
}

/** Nodes become entities, with their labels as types, and relationships become training facts. */
export async function withForeignGraph<Result>(
  options: ServerOptions & ForeignMapping & JobControl,
  use: (batches: AsyncIterable<GraphBatch>) => Promise<Result>,
): Promise<Result> {
  const { id, name = [], description = [], aliases = [], labels = [], types = [], prefixLabel = false } = options;
  if (!id?.length) throw new KgError('KG_USAGE', 'No property is named as the id', 'Give --id');
  const relation = options.relation ? [options.relation] : [];
  const values = { id, name, description, aliases, labels, types, relation, prefixLabel };
  return withConnection(options, async (connection) => {
    await checkNames(connection, options);
    await checkIds(connection, values);
    return use(readBatches(connection, values, options));
  });
}
