import type { StoredTriple, TriplePattern } from 'keplm/core';
import { idOf, keyOf, KINDS, seek, TABLES, type Table } from './schema';
import type { View } from './view';

type Ids = [head: string, relation: string, tail: string];

/** In the embedded store's order, so that a limit and an offset cut out the same triples. */
async function* matchTable(view: View, table: Table, pattern: TriplePattern): AsyncGenerator<Ids[]> {
  const { entity } = KINDS;
  const by = table.role === 'literal' ? 'order' : 'index';
  const [head, relation, tail] = [pattern.head, pattern.relation, pattern.tail].map((id) =>
    id === undefined ? null : keyOf(id),
  );
  const given = { head, relation, tail };
  const sorted = `MATCH (n)-[r:${table.type}]->(t) WHERE $given.relation IS NULL OR r.relation = $given.relation
    WITH n, t, r.relation AS key ${seek('p', KINDS.relation, 'id', '= key')}
    WITH n, p, t ORDER BY n.${by}, t.${by}, p.${by}`;
  const ids = `${idOf('n', entity)}, ${idOf('p', KINDS.relation)}, ${idOf('t', table.tail)}`;

  if (head === null && tail === null) {
    const scan = { kind: entity, by, size: view.headsPerPage([table]) } as const;
    for await (const [[page]] of view.scan<[Ids[]]>(scan, `${sorted} RETURN collect([${ids}])`, given)) yield page;
    return;
  }
  const ends = [
    head === null ? '' : seek('n', entity, entity.key, '= $given.head'),
    tail === null ? '' : seek('t', table.tail, table.tail.key, '= $given.tail'),
  ];
  yield* view.stream<Ids>(`${ends.join(' ')} WITH * ${sorted} RETURN ${ids}`, given);
}

export async function* matchTriples(view: View, pattern: TriplePattern): AsyncGenerator<StoredTriple[]> {
  for (const table of TABLES) {
    const { role, split, type } = table;
    if ((pattern.role ?? role) !== role || (pattern.split ?? split) !== split) continue;
    if (view.manifest.rows[type] === 0) continue;
    const mark = role === 'fact' ? {} : { [role]: true };
    for await (const page of matchTable(view, table, pattern)) {
      if (page.length > 0) yield page.map(([head, relation, tail]) => ({ head, relation, tail, split, ...mark }));
    }
  }
}
