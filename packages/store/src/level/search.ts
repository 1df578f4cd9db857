import { foldLabel, matchRank, type SearchHit } from 'keplm/core';
import { ABSENT } from './dictionary';
import { BLOCK_TERMS, blockFilter, quotedLabels, SEARCH_INDEX } from './search-index';
import type { StoredGraph } from './stored-graph';
import { parseList } from './stored-texts';

/** With more terms to try than this, it is quicker to rule out their whole block first. */
const FEW_TERMS = 4;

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

/** The `limit` best connected of the terms that match at exactly this rank. */
function matchesAt(graph: StoredGraph, query: string, rank: number, limit: number): Match[] {
  const { entity, degrees } = graph;
  const { names, aliases } = graph.texts.entity;
  const columns = { ids: entity.ids, names, aliases };
  // Aliases are scanned as JSON, which escapes these characters.
  const plain = query.split(/["\\\p{Cc}]/u).reduce((a, b) => (b.length > a.length ? b : a));
  const needle = plain === query ? [`"${query}"`, `"${query}`, query][rank] : plain;
  const mayHold = blockFilter(graph.version.array(SEARCH_INDEX), needle);
  const neighborsOf = (term: number): number => {
    const dense = entity.denseOfTerm(term);
    return dense === ABSENT ? 0 : degrees.both.int(dense);
  };

  const matches: Match[] = [];
  const keepBest = (): unknown => matches.sort((a, b) => b.neighbors - a.neighbors || a.term - b.term).splice(limit);
  // Once there are enough matches, a term with no more neighbours than this is not even read.
  let floor = -1;
  for (let first = 0, count = entity.ids.length; first < count; first += BLOCK_TERMS) {
    if (!mayHold(first / BLOCK_TERMS)) continue;
    const end = Math.min(count, first + BLOCK_TERMS);
    const terms: number[] = [];
    for (let term = first; term < end; term++) if (floor < 0 || neighborsOf(term) > floor) terms.push(term);
    const holds = (column: typeof names): boolean => foldLabel(column.joined(first, end)).includes(plain);
    if (terms.length > FEW_TERMS && !Object.values(columns).some(holds)) continue;
    for (const term of terms) {
      if (!foldLabel(quotedLabels(columns, term)).includes(needle)) continue;
      const best = bestMatch([names.get(term), entity.ids.get(term), ...parseList(aliases.get(term))], query);
      if (best.rank === rank) matches.push({ ...best, term, neighbors: neighborsOf(term) });
    }
    if (matches.length < (floor < 0 ? limit : 1.25 * limit)) continue;
    keepBest();
    floor = matches[limit - 1].neighbors;
  }
  keepBest();
  return matches;
}

export function searchEntities(graph: StoredGraph, text: string, limit: number): SearchHit[] {
  const query = foldLabel(text);
  let matches: Match[] = [];
  // Every label begins with the empty text, which so lists the best connected.
  for (const rank of query === '' ? [1] : [0, 1, 2]) {
    if (matches.length < limit) matches = matches.concat(matchesAt(graph, query, rank, limit - matches.length));
  }
  return matches.map(({ term, neighbors, matched }) => {
    const id = graph.entity.ids.get(term);
    return { id, name: graph.texts.entity.names.get(term) || id, neighbors, matched };
  });
}
