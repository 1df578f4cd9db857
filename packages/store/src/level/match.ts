import type { StoredTriple, TriplePattern } from 'keplm/core';
import { ABSENT, type Dictionary } from './dictionary';
import type { StoredGraph, Table } from './stored-graph';

/** Small, so that the first neighbours of a hub cost no more than anyone's. */
const PAGE_ROWS = 256;

function* matchTable(graph: StoredGraph, table: Table, pattern: TriplePattern): Generator<StoredTriple[]> {
  const { role, split } = table;
  const literal = role === 'literal';
  const tails = literal ? graph.value : graph.entity;
  const numberOf = (dictionary: Dictionary, id?: string): number | undefined =>
    id === undefined ? undefined : literal ? dictionary.termOf(id) : dictionary.denseOf(id);
  const idOf = (dictionary: Dictionary, number: number): string =>
    literal ? dictionary.ids.get(number) : dictionary.idOfDense(number);
  const head = numberOf(graph.entity, pattern.head);
  const relation = numberOf(graph.relation, pattern.relation);
  const tail = numberOf(tails, pattern.tail);
  if ([head, relation, tail].includes(ABSENT)) return;

  const byTail = head === undefined && tail !== undefined;
  const [rows, onlyKey, onlyOther] = byTail ? [table.in, tail, undefined] : [table.out, head, tail];
  const relationIds: string[] = [];
  let page: StoredTriple[] = [];
  for (let key = onlyKey ?? 0; key <= (onlyKey ?? rows.keyCount - 1); key++) {
    const start = onlyOther === undefined ? rows.start(key) : rows.seek(key, onlyOther);
    const end = onlyOther === undefined ? rows.start(key + 1) : rows.seek(key, onlyOther + 1);
    let keyId: string | undefined;
    for (let row = start; row < end; row++) {
      const label = rows.label(row);
      if (relation !== undefined && label !== relation) continue;
      keyId ??= idOf(byTail ? tails : graph.entity, key);
      const otherId = idOf(byTail ? graph.entity : tails, rows.other(row));
      const triple: StoredTriple = {
        head: byTail ? otherId : keyId,
        relation: (relationIds[label] ??= idOf(graph.relation, label)),
        tail: byTail ? keyId : otherId,
        split,
      };
      if (role !== 'fact') triple[role] = true;
      if (page.push(triple) < PAGE_ROWS) continue;
      yield page;
      page = [];
    }
  }
  if (page.length > 0) yield page;
}

export function* matchTriples(graph: StoredGraph, pattern: TriplePattern): Generator<StoredTriple[]> {
  for (const table of graph.tables) {
    const wanted = (pattern.role ?? table.role) === table.role && (pattern.split ?? table.split) === table.split;
    if (wanted && table.out.rowCount > 0) yield* matchTable(graph, table, pattern);
  }
}
