import { StringColumn, type IndexedGraph, type TermKind, type Vocabulary } from 'keplm/core';
import { checkColumnSize, groupRows, toRows } from 'keplm/store';
import { editedByHand } from './graph-state';
import { idOf, keyOf, KINDS, seekAll, TABLES, typeOf, typesOf, type Table } from './schema';
import { TEXTS_PER_PAGE } from './texts';
import type { View } from './view';

const SNAPSHOT_TABLES = TABLES.filter(
  ({ role, split }) => role === 'fact' || (role === 'negative' && split !== 'train'),
);

function joinColumns(pages: StringColumn[], length: number): StringColumn {
  const offsets = new Uint32Array(length + 1);
  let [at, bytes] = [0, 0];
  for (const page of pages) {
    for (let i = 1; i <= page.length; i++) offsets[++at] = bytes + page.offsets[i];
    checkColumnSize((bytes += page.bytes.length));
  }
  return new StringColumn(Buffer.concat(pages.map((page) => page.bytes)), offsets);
}

/** What was read does not fit the manifest: a change has begun meanwhile, or else somebody wrote in Cypher. */
async function misfit(view: View): Promise<never> {
  await view.verify();
  throw editedByHand(view.graph);
}

export async function readVocabulary(view: View, of: TermKind, withDescriptions = false): Promise<Vocabulary> {
  const kind = KINDS[of];
  const fields = [
    idOf('n', kind),
    "coalesce(n.name, '')",
    ...(withDescriptions ? ["coalesce(n.description, '')"] : []),
  ];
  const pages = fields.map((): StringColumn[] => []);
  const cypher = `ORDER BY n.index RETURN ${fields.map((field) => `collect(${field})`).join(', ')}`;
  let length = 0;
  for await (const [columns] of view.scan<string[][]>({ kind, by: 'index', size: TEXTS_PER_PAGE }, cypher)) {
    columns.forEach((strings, field) => pages[field].push(StringColumn.from(strings)));
    length += columns[0].length;
  }
  const [[nodes]] = await view.read<[number]>(`${seekAll('n', kind)} RETURN count(*)`);
  if (length !== view.manifest.linked[of] || nodes !== view.manifest.terms[of]) await misfit(view);
  const [ids, names, descriptions] = pages.map((column) => joinColumns(column, length));
  return { ids, names, ...(withDescriptions && { descriptions }) };
}

/** The triples of each table, by its type, as a snapshot has them. Only a page at a time is ever in JavaScript arrays. */
export async function readLinks(
  view: View,
  tables: Table[],
  relations: StringColumn,
): Promise<Record<string, Int32Array>> {
  const indexOf = new Map([...relations].map((id, index) => [keyOf(id), index]));
  const blocks = Object.fromEntries(tables.map(({ type }) => [type, [] as Int32Array[]]));
  const pages = view.scan<[type: string, relation: string, heads: number[], tails: number[]]>(
    { kind: KINDS.entity, by: 'index', size: view.headsPerPage(tables) },
    `MATCH (n)-[r:${typesOf(tables)}]->(t) RETURN type(r), r.relation, collect(n.index), collect(t.index)`,
  );
  const entities = view.manifest.linked.entity;
  for await (const page of pages) {
    for (const { type } of tables) {
      const groups = page.filter((group) => group[0] === type);
      const block = new Int32Array(3 * groups.reduce((rows, group) => rows + group[2].length, 0));
      let at = 0;
      for (const [, key, heads, tails] of groups) {
        const relation = indexOf.get(key) ?? (await misfit(view));
        if (tails.length !== heads.length || !tails.every((tail) => tail < entities)) await misfit(view);
        for (let i = 0; i < heads.length; i++, at += 3) {
          block[at] = heads[i];
          block[at + 1] = relation;
          block[at + 2] = tails[i];
        }
      }
      blocks[type].push(block);
    }
  }
  const links: Record<string, Int32Array> = {};
  for (const { type } of tables) {
    links[type] = toRows(await groupRows(blocks[type], entities));
    if (view.state.complete && links[type].length !== 3 * view.manifest.rows[type]) await misfit(view);
  }
  return links;
}

export async function readSnapshot(view: View, descriptions: boolean): Promise<IndexedGraph> {
  const relations = await readVocabulary(view, 'relation', descriptions);
  const [entities, links] = await Promise.all([
    readVocabulary(view, 'entity', descriptions),
    readLinks(view, SNAPSHOT_TABLES, relations.ids),
  ]);
  const rows = (...table: Parameters<typeof typeOf>): Int32Array => links[typeOf(...table)];
  return {
    entities,
    relations,
    triples: { train: rows('fact', 'train'), valid: rows('fact', 'valid'), test: rows('fact', 'test') },
    negatives: { valid: rows('negative', 'valid'), test: rows('negative', 'test') },
  };
}
