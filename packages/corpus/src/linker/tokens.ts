import { foldLabel } from 'keplm/core';
import { withRoom } from '../string-table';

/** What a character is. A token has the flags of all its characters. */
export const [CAPITAL, SMALL, LETTER, DIGIT, UNSPACED, PUNCTUATION] = [1, 2, 4, 8, 16, 32];
/** A token that begins a line. No name runs on to one. */
export const STARTS_LINE = 64;
const [SPACE, IN_WORD, FOLDS_ODDLY] = [128, 256, 512];

/** The cells of a token: its place, its flags, and 64 bits of hash of its folded text. */
export const [START, END, FLAGS, LOW, HIGH, CELLS] = [0, 1, 2, 3, 4, 5];

/** Scripts without spaces between words, where each character is a token. */
const UNSPACED_SCRIPT = /[\p{sc=Han}\p{sc=Hira}\p{sc=Kana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;

/** By UTF-16 unit, filled as units are met: the flags, and above them the folded unit. */
const CHARACTERS = new Int32Array(1 << 16);
/** Units that fold to no unit or to several. */
const ODD_FOLDS = new Map<number, string>();

function describe(unit: number): number {
  const character = String.fromCharCode(unit);
  const folded = foldLabel(
    character
      .replace(/[‘’`´]/, "'")
      .replace(/[“”]/, '"')
      .replace(/\p{Pd}/u, '-'),
  );
  let flags = PUNCTUATION;
  if (/[\s_\u200b]/.test(character)) flags = /[\n\r\t]/.test(character) ? SPACE | STARTS_LINE : SPACE;
  // The first units of the Han characters outside the basic plane.
  else if (UNSPACED_SCRIPT.test(character) || (unit >= 0xd840 && unit <= 0xd8bf)) flags = UNSPACED | LETTER;
  else if (/\p{N}/u.test(character)) flags = IN_WORD | DIGIT;
  else if (/\p{M}/u.test(character)) flags = IN_WORD;
  else if (/\p{L}/u.test(character)) {
    flags = IN_WORD | LETTER | (/\p{Lu}/u.test(character) ? CAPITAL : /\p{Ll}/u.test(character) ? SMALL : 0);
  }
  if (folded.length !== 1) ODD_FOLDS.set(unit, folded);
  return (CHARACTERS[unit] = folded.length === 1 ? flags | (folded.charCodeAt(0) << 16) : flags | FOLDS_ODDLY);
}

export const mixLow = (hash: number, next: number): number => Math.imul((hash ^ (hash >>> 15)) + next, 0x9e3779b1);
export const mixHigh = (hash: number, next: number): number =>
  (Math.imul(hash ^ (hash >>> 13) ^ next, 0x85ebca6b) + 1) | 0;

/**
 * A text as words, single characters of unspaced scripts, and punctuation marks. Spaces only divide, so `Ph.D.` and
 * `Ph . D .` are the same tokens. One object is reused, since it reads millions of names.
 */
export class Tokens {
  count = 0;
  /** [count, CELLS] */
  cells: Int32Array = new Int32Array(0);
  /** The flags of all the tokens. */
  flags = 0;

  read(text: string): this {
    let { cells } = this;
    let [used, all, pending] = [0, 0, 0];
    for (let at = 0; at < text.length;) {
      const start = at;
      let unit = text.charCodeAt(at);
      let character = CHARACTERS[unit] || describe(unit);
      if (character & SPACE) {
        pending |= character & STARTS_LINE;
        at++;
        continue;
      }
      let flags = pending;
      let low = 1;
      let high = 2;
      for (;;) {
        flags |= character & 0xffff;
        if (character & FOLDS_ODDLY) {
          for (const part of ODD_FOLDS.get(unit) as string) {
            low = mixLow(low, part.charCodeAt(0));
            high = mixHigh(high, part.charCodeAt(0));
          }
        } else {
          low = mixLow(low, character >>> 16);
          high = mixHigh(high, character >>> 16);
        }
        if (++at === text.length) break;
        const joins = character & IN_WORD;
        unit = text.charCodeAt(at);
        character = CHARACTERS[unit] || describe(unit);
        // The second half of a surrogate pair stays with the first.
        if (!(joins & character) && (unit & 0xfc00) !== 0xdc00) break;
      }
      if (used + CELLS > cells.length) cells = this.cells = withRoom(cells, used + CELLS);
      cells[used + START] = start;
      cells[used + END] = at;
      cells[used + FLAGS] = flags;
      cells[used + LOW] = low;
      cells[used + HIGH] = high;
      used += CELLS;
      all |= flags;
      pending = 0;
    }
    this.count = used / CELLS;
    this.flags = all;
    return this;
  }

  get(token: number, cell: number): number {
    return this.cells[token * CELLS + cell];
  }

  /** The flags of the tokens from `first` to before `end`. */
  flagsOf(first: number, end: number): number {
    let flags = 0;
    for (let token = first; token < end; token++) flags |= this.get(token, FLAGS);
    return flags;
  }

  /** 32 bits of hash of those tokens. */
  hashOf(first: number, end: number): number {
    let hash = 0;
    for (let token = first; token < end; token++) hash = mixLow(hash, this.get(token, LOW));
    return hash;
  }
}
