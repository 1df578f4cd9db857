/**
 * The form in which names are compared: without letter case, accents or full-width forms, and with `_` as a space.
 * Stores index names by it, so changing it changes their format.
 */
export function foldLabel(label: string): string {
  if (!/[^\0-^`-\x7f]/.test(label)) return label.toLowerCase();
  // Lower-casing picks a sigma by its place in the word, which a part of a name cannot know.
  const lower = label.normalize('NFKD').toLowerCase().replaceAll('ς', 'σ');
  return lower.replace(/[\u0300-\u036f]/g, '').replaceAll('_', ' ');
}

/** How well a label answers a folded query: 0 equal, 1 begins with it, 2 holds it, Infinity not at all. */
export function matchRank(label: string, foldedQuery: string): number {
  const folded = foldLabel(label);
  const at = folded.indexOf(foldedQuery);
  if (at !== 0) return at < 0 ? Infinity : 2;
  return folded.length === foldedQuery.length ? 0 : 1;
}
