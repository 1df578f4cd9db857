import { foldLabel, matchRank, type SearchHit } from 'keplm/core';
import { ABSENT } from './dictionary';
import type { StoredGraph } from './stored-graph';
import { parseList } from './stored-texts';

const SCAN_TERMS = 128;

interface Match {
  term: number;
  rank: number;
  neighbors: number;
  matched: string;
}

/** The first of the labels that answers a folded query best. */
export function bestMatch(labels: string[], query: string): Pick<Match, 'rank' | 'matched'> {
  let [rank, matched] = [Infinity, ''];
  for (const label of labels) {
    const own = label === '' ? Infinity : matchRank(label, query);
    if (own < rank) [rank, matched] = [own, label];
  }
  return { rank, matched };
}

export function searchEntities(graph: StoredGraph, text: string, limit: number): SearchHit[] {
  const query = foldLabel(text);
  // Aliases are scanned as JSON, which escapes these characters.
  const unescaped = query.split(/["\\\p{Cc}]/u).reduce((a, b) => (b.length > a.length ? b : a));
  const { ids } = graph.entity;
  const { names, aliases } = graph.texts.entity;
  const matches: Match[] = [];
  const keepBest = (): unknown =>
    matches.sort((a, b) => a.rank - b.rank || b.neighbors - a.neighbors || a.term - b.term).splice(limit);

  for (let first = 0; first < ids.length; first += SCAN_TERMS) {
    const end = Math.min(ids.length, first + SCAN_TERMS);
    const [inNames, inIds, inAliases] = [names, ids, aliases].map((column) =>
      foldLabel(column.joined(first, end)).includes(unescaped),
    );
    for (let term = first; term < end && (inNames || inIds || inAliases); term++) {
      const labels = [inNames ? names.get(term) : '', inIds ? ids.get(term) : ''];
      const { rank, matched } = bestMatch(inAliases ? labels.concat(parseList(aliases.get(term))) : labels, query);
      if (rank === Infinity) continue;
      const dense = graph.entity.denseOfTerm(term);
      matches.push({ term, rank, matched, neighbors: dense === ABSENT ? 0 : graph.degrees.both.int(dense) });
    }
    if (matches.length > 2 * limit) keepBest();
  }
  keepBest();
  return matches.map(({ term, neighbors, matched }) => {
    const id = ids.get(term);
    return { id, name: names.get(term) || id, neighbors, matched };
  });
}
