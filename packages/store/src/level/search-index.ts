// A signature file. Each block of terms has a Bloom filter of the short runs of characters in its ids, names and aliases.
// The filters are stored bit by bit, so that a search reads only the bits of its own runs.
import { setImmediate as breathe } from 'node:timers/promises';
import { foldLabel } from 'keplm/core';
import type { PagedArray } from './pages';
import type { StoredStrings } from './strings';

export const SEARCH_INDEX = 'entity/search';
export const BLOCK_TERMS = 32;
/** The blocks whose bits share one integer. */
const WORD_BLOCKS = 32;
const FILTER_SHIFT = 13;
const FILTER_BITS = 1 << FILTER_SHIFT;
const QUOTE = 0x22;
const WORDS_PER_BREATH = 64;

export type LabelColumns = Record<'ids' | 'names' | 'aliases', StoredStrings>;

/** Every label between quotes, as the aliases are stored, so that a search can ask for its start and its end. */
export const quotedLabels = ({ ids, names, aliases }: LabelColumns, term: number): string =>
  `"${names.get(term)}"${ids.get(term)}"${aliases.get(term)}`;

const bitOf = (hash: number): number => hash >>> (32 - FILTER_SHIFT);
const mix = (hash: number, unit: number): number => Math.imul((hash ^ (hash >>> 15)) + unit, 0x9e3779b1);

/** Marks a bit for each run of one to four UTF-16 units, and three for all that stands between two quotes. Part of the format. */
function mark(folded: string, filter: Int32Array, flag: number): void {
  let [one, two, three, whole] = [0, 0, 0, 0];
  for (let at = 0, opened = false; at < folded.length; at++) {
    const unit = folded.charCodeAt(at);
    if (at > 2) filter[bitOf(mix(three, unit))] |= flag;
    if (at > 1) filter[bitOf((three = mix(two, unit)))] |= flag;
    if (at > 0) filter[bitOf((two = mix(one, unit)))] |= flag;
    filter[bitOf((one = mix(1, unit)))] |= flag;
    if (unit !== QUOTE) whole = mix(whole, unit);
    else {
      for (let salt = 1; opened && salt <= 3; salt++) filter[bitOf(mix(whole, salt))] |= flag;
      whole = 2;
      opened = true;
    }
  }
}

/** [1 + FILTER_BITS * words]: the number of terms covered, and then for each bit the blocks that have it. */
export async function buildSearchIndex(columns: LabelColumns, checkStop: () => void): Promise<Int32Array> {
  const terms = columns.ids.length;
  const words = Math.ceil(terms / BLOCK_TERMS / WORD_BLOCKS);
  const index = new Int32Array(1 + FILTER_BITS * words);
  index[0] = terms;
  const filter = new Int32Array(FILTER_BITS);
  for (let word = 0, term = 0; word < words; word++) {
    filter.fill(0);
    for (let block = 0; block < WORD_BLOCKS; block++) {
      let text = '';
      for (const end = Math.min(terms, term + BLOCK_TERMS); term < end; term++) text += quotedLabels(columns, term);
      mark(foldLabel(text), filter, 1 << block);
    }
    for (let bit = 0; bit < FILTER_BITS; bit++) index[1 + bit * words + word] = filter[bit];
    if (word % WORDS_PER_BREATH === 0) await breathe().then(checkStop);
  }
  return index;
}

/** Tells whether a block may hold the folded text. One with terms that came after the index always may. */
export function blockFilter(index: PagedArray, folded: string): (block: number) => boolean {
  const words = Math.max(0, index.length - 1) / FILTER_BITS;
  const wanted = new Int32Array(FILTER_BITS);
  mark(folded, wanted, 1);
  const blocks = new Int32Array(words).fill(-1);
  for (let bit = 0; bit < FILTER_BITS; bit++) {
    for (let word = 0; wanted[bit] && word < words; word++) blocks[word] &= index.int(1 + bit * words + word);
  }
  const covered = Math.floor(index.int(0) / BLOCK_TERMS);
  return (block) => block >= covered || ((blocks[Math.floor(block / WORD_BLOCKS)] >>> (block % WORD_BLOCKS)) & 1) === 1;
}
