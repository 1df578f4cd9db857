import type { TextSpan } from 'keplm/core';
import { COMMON_WORD, FUNCTION_WORD, wordKinds } from './common-words';
import { ACRONYM, ANY_CASE, type Names, PROPER } from './names';
import { MAX_PHRASE_TOKENS, NONE } from './phrase-index';
import { CAPITAL, END, FLAGS, LETTER, PUNCTUATION, SMALL, START, STARTS_LINE, Tokens, UNSPACED } from './tokens';

export interface SpotOptions {
  /** Also links everyday words, such as "dog", without the support of a fact. For WordNet, HowNet and their like. */
  commonWords?: boolean;
  /** Only entities that pass are linked. */
  accept?: (entity: number) => boolean;
}

/** A stretch of text that is some entity's name. */
export interface Spot extends TextSpan {
  /** The first row of its phrase. */
  row: number;
  /** It is probably just a word here, and is linked only if the rest of the text supports that. */
  doubtful: boolean;
  capitalised: boolean;
}

const [NEVER, DOUBTFUL, SURE] = [0, 1, 2];
/** The least share of documents that link a counted phrase. Chosen on Wikipedia pages other than those reported. */
const LINK_SHARE = { sure: 0.3, doubtful: 0.1 };
/** A longer name is seldom made of its neighbours' characters by chance. */
const SEGMENTED_CHARACTERS = 2;
const SEGMENTER_CONTEXT = 4;
const OPENS_SENTENCE = '.!?:"“‘\'*•';

/** Finds names in a text: from left to right, the longest at each place. */
export class Spotter {
  private readonly tokens = new Tokens();
  private readonly found = new Int32Array(2 * MAX_PHRASE_TOKENS);
  private readonly kinds = wordKinds();
  private readonly segmenter = new Intl.Segmenter('zh', { granularity: 'word' });
  private text = '';

  constructor(private readonly names: Names) {}

  spot(text: string, { commonWords = false, accept }: SpotOptions = {}): Spot[] {
    const { found, names } = this;
    const tokens = this.tokens.read((this.text = text));
    const spots: Spot[] = [];
    for (let first = 0, next = 1; first < tokens.count; first = next++) {
      let best: Spot | undefined;
      for (let at = names.phrases.phrasesAt(tokens, first, found) - 2; at >= 0 && best?.doubtful !== false; at -= 2) {
        const row = found[at];
        const end = found[at + 1];
        const verdict = accept && !this.offers(row, accept) ? NEVER : this.judge(row, first, end, commonWords);
        if (verdict === NEVER || (verdict === DOUBTFUL && best)) continue;
        const doubtful = verdict === DOUBTFUL && !commonWords;
        const capitalised = (tokens.flagsOf(first, end) & CAPITAL) !== 0;
        best = { start: tokens.get(first, START), end: tokens.get(end - 1, END), row, doubtful, capitalised };
        // A doubtful phrase must not hide a sure one that starts inside it.
        if (!doubtful) next = end;
      }
      if (!best) continue;
      if (spots.length > 0 && spots[spots.length - 1].end > best.start) {
        if (best.doubtful) continue;
        spots.pop();
      }
      spots.push(best);
    }
    return spots;
  }

  private offers(firstRow: number, accept: (entity: number) => boolean): boolean {
    for (let row = firstRow; row !== NONE; row = this.names.phrases.next(row)) {
      if (accept(this.names.entity(row))) return true;
    }
    return false;
  }

  private judge(row: number, first: number, end: number, commonWords: boolean): number {
    const flags = this.tokens.flagsOf(first, end);
    const verdict = flags & UNSPACED ? this.judgeUnspaced(first, end) : this.judgeWords(row, first, end, flags);
    const share = verdict === NEVER || commonWords ? undefined : this.names.linkShare(row);
    if (share === undefined) return verdict;
    if (share < LINK_SHARE.doubtful) return NEVER;
    // Editors leave well-known names unlinked, but they are names still.
    return share >= LINK_SHARE.sure || flags & CAPITAL ? verdict : DOUBTFUL;
  }

  private judgeUnspaced(first: number, end: number): number {
    const { tokens, text } = this;
    const kind = this.kinds.get(tokens.hashOf(first, end));
    if (kind === FUNCTION_WORD) return NEVER;
    if (end - first <= SEGMENTED_CHARACTERS) {
      const [start, stop] = [tokens.get(first, START), tokens.get(end - 1, END)];
      const from = Math.max(0, start - SEGMENTER_CONTEXT);
      const words = this.segmenter.segment(text.slice(from, stop + SEGMENTER_CONTEXT));
      const startOf = (at: number): number => from + (words.containing(at - from)?.index ?? at - from);
      // 北京 may be read in 北京市, but 生命 not in 研究生|命题, and no single character inside a word.
      const [opens, closes] = [startOf(start) === start, startOf(stop) === stop];
      if (!opens || (!closes && (end - first === 1 || startOf(stop) !== start))) return NEVER;
    }
    return kind === COMMON_WORD || end - first === 1 ? DOUBTFUL : SURE;
  }

  private judgeWords(row: number, first: number, end: number, flags: number): number {
    const { tokens, text } = this;
    const stop = tokens.get(end - 1, END);
    const length = stop - tokens.get(first, START);
    if (length === 1 || ("'’".includes(text[stop]) && text[stop + 1] === 't')) return NEVER;
    if (!(flags & LETTER)) return flags & PUNCTUATION ? NEVER : DOUBTFUL;
    let spellings = 0;
    for (let own = row; own !== NONE; own = this.names.phrases.next(own)) spellings |= 1 << this.names.spelling(own);
    // In a text that is all in one case, capitals say nothing.
    const isCased = (tokens.flags & (CAPITAL | SMALL)) === (CAPITAL | SMALL);
    if (isCased && !(flags & SMALL) && spellings & (1 << ACRONYM)) return SURE;
    const [opening, closing] = [this.kindAt(first), this.kindAt(end - 1)];
    const fitsSmall = !isCased || !(flags & SMALL) || (spellings & (1 << ANY_CASE)) !== 0;

    if (end - first > 1) {
      if (isCased && tokens.flagsOf(first + 1, end) & CAPITAL) return SURE;
      let isPlain = true;
      for (let token = first; token < end && isPlain; token++) isPlain = this.kindAt(token) === FUNCTION_WORD;
      if (isPlain) return NEVER;
      return fitsSmall && opening !== FUNCTION_WORD && closing !== FUNCTION_WORD ? SURE : DOUBTFUL;
    }
    if (opening === FUNCTION_WORD) return NEVER;
    if (!isCased || !(flags & CAPITAL)) return fitsSmall && opening !== COMMON_WORD && length > 2 ? SURE : DOUBTFUL;
    if (!(spellings & ((1 << PROPER) | (1 << ANY_CASE)))) return DOUBTFUL;
    if (opening === COMMON_WORD && (this.opensSentence(first) || !(spellings & (1 << PROPER)))) return DOUBTFUL;
    // One word of a longer name that the graph does not have, as "Washington" is in "Denzel Washington".
    return this.continuesName(first - 1, first) || this.continuesName(end, end) ? DOUBTFUL : SURE;
  }

  private kindAt(token: number): number | undefined {
    return this.kinds.get(this.tokens.hashOf(token, token + 1));
  }

  private opensSentence(token: number): boolean {
    const { tokens } = this;
    if (token === 0 || tokens.get(token, FLAGS) & STARTS_LINE) return true;
    return OPENS_SENTENCE.includes(this.text[tokens.get(token - 1, START)]);
  }

  /** Whether `token` is a capitalised word of the same name. `later` is the second of the two tokens. */
  private continuesName(token: number, later: number): boolean {
    const { tokens } = this;
    if (token < 0 || token >= tokens.count || tokens.get(later, FLAGS) & STARTS_LINE) return false;
    if (!(tokens.get(token, FLAGS) & CAPITAL)) return false;
    const kind = this.kindAt(token);
    // "President Obama" and "Visit Paris" name them still, but "Paris Hilton" and "Lincoln Park" do not.
    return kind !== FUNCTION_WORD && (token === later || kind === undefined);
  }
}
