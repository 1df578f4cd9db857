import { foldLabel, type EntityText, type SearchHit, type TermKind } from 'keplm/core';
import { bestMatch } from 'keplm/store';
import { ranges } from './change';
import { idOf, keyOf, KINDS, seek, seekAll } from './schema';
import type { View } from './view';

export const TEXTS_PER_PAGE = 5000;

export type TextRow = [id: string, name: string | null, aliases: string[] | null, types: string[] | null, string?];

/** Cypher for the `TextRow` of `n`. */
export const textRow = (of: TermKind, descriptions: boolean): string =>
  `[${idOf('n', KINDS[of])}, n.name, n.aliases, n.types${descriptions ? ', n.description' : ''}]`;

export function toText([id, name, aliases, types, description]: TextRow): EntityText {
  return {
    id,
    ...(name && { name }),
    ...(aliases && { aliases }),
    ...(description && { description }),
    ...(types && { types }),
  };
}

export async function* listTexts(view: View, of: TermKind, descriptions: boolean): AsyncGenerator<EntityText[]> {
  const scan = { kind: KINDS[of], by: 'order', size: TEXTS_PER_PAGE } as const;
  const cypher = `ORDER BY n.order RETURN collect(${textRow(of, descriptions)})`;
  for await (const [[rows]] of view.scan<[TextRow[]]>(scan, cypher)) yield rows.map(toText);
}

export async function describe(view: View, of: TermKind, ids: readonly string[]): Promise<(EntityText | undefined)[]> {
  const texts = ids.map((): EntityText | undefined => undefined);
  for (const [from, to] of ranges(ids.length, TEXTS_PER_PAGE)) {
    const [[found]] = await view.read<[[number, TextRow][]]>(
      `UNWIND range(0, size($given.keys) - 1) AS i ${seek('n', KINDS[of], 'id', '= $given.keys[i]')}
       RETURN collect([i, ${textRow(of, true)}])`,
      { keys: ids.slice(from, to).map(keyOf) },
    );
    for (const [i, row] of found) texts[from + i] = toText(row);
  }
  return texts;
}

export async function findByLabel(view: View, of: TermKind, label: string): Promise<EntityText[]> {
  const rows = await view.read<[TextRow]>(
    `${seekAll('n', KINDS[of])} AND (n.foldedName = $given.label OR $given.label IN n.foldedAliases)
     RETURN ${textRow(of, false)} ORDER BY n.order`,
    { label: foldLabel(label) },
  );
  return rows.map(([row]) => toText(row));
}

export async function search(view: View, text: string, limit: number): Promise<SearchHit[]> {
  const query = foldLabel(text);
  const rows = await view.read<[TextRow, number]>(
    `${seekAll('n', KINDS.entity)}
     WITH n, [label IN [n.foldedName, coalesce(n.foldedId, n.fullId, n.id)] + coalesce(n.foldedAliases, [])
              WHERE label CONTAINS $given.query] AS hits WHERE size(hits) > 0
     WITH n, CASE WHEN $given.query IN hits THEN 0
                  WHEN any(hit IN hits WHERE hit STARTS WITH $given.query) THEN 1 ELSE 2 END AS rank
     ORDER BY rank, coalesce(n.neighbors, 0) DESC, n.order LIMIT toInteger($given.limit)
     RETURN ${textRow('entity', false)}, coalesce(n.neighbors, 0)`,
    { query, limit: Math.min(limit, view.manifest.terms.entity) },
  );
  return rows.map(([[id, name, aliases], neighbors]) => {
    const { matched } = bestMatch([name ?? '', id, ...(aliases ?? [])], query);
    return { id, name: name || id, neighbors, matched };
  });
}
