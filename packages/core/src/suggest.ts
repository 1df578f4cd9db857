import { distance } from 'fastest-levenshtein';
import { KgError } from './errors';
import { foldLabel } from './labels';

/** The candidates that `typed` most likely meant, best first: near spellings, then longer names that hold it. */
export function suggest(typed: string, candidates: Iterable<string>, limit = 3): string[] {
  const wanted = foldLabel(typed);
  const mostEdits = Math.min(4, Math.ceil(wanted.length / 3));
  const best: { candidate: string; folded: string; cost: number }[] = [];
  for (const candidate of candidates) {
    const folded = foldLabel(candidate);
    let cost = Math.abs(folded.length - wanted.length) > mostEdits ? Infinity : distance(wanted, folded);
    // Replacing every character of a short name is no near miss.
    if (cost > mostEdits || cost >= Math.max(wanted.length, folded.length)) {
      if (wanted === '' || !folded.includes(wanted)) continue;
      cost = mostEdits + folded.length;
    }
    if (best.length === limit && cost >= best[limit - 1].cost) continue;
    if (candidate === '' || best.some((other) => other.folded === folded)) continue;
    best.push({ candidate, folded, cost });
    best.sort((a, b) => a.cost - b.cost).splice(limit);
  }
  return best.map(({ candidate }) => candidate);
}

/** The error for an unknown entity, relation or the like. `remedy` is said where nothing comes close. */
export function notFound(what: string, typed: string, candidates: Iterable<string>, remedy: string): KgError {
  const near = suggest(typed, candidates).map((candidate) => `"${candidate}"`);
  return new KgError(
    'KG_NOT_FOUND',
    `Unknown ${what} "${typed}"`,
    near.length > 0 ? `Did you mean ${near.join(' or ')}?` : remedy,
  );
}
