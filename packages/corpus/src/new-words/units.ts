import { KgError } from 'keplm/core';
import { StringTable, withRoom } from '../string-table';

/** Stands between pieces, and at both ends of the text. */
export const EDGE = 0;
/** Units and edges. Counting them takes some 4 GB. */
const MAX_LENGTH = 250_000_000;

const [UNSEEN, CUT, SPACE, MARK, CHARACTER, WORD_PART] = [0, 1, 2, 3, 4, 5];
const CODE_POINTS = 0x110000;
const UNSPACED = /[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;

const widthOf = (code: number): number => (code > 0xffff ? 2 : 1);

/**
 * Text as numbered units: each character of a script that has no spaces, and each word of any other. It is cut into
 * pieces at punctuation, and at any white space other than spaces between two words.
 */
export class UnitText {
  /** Without the edges. */
  count = 0;
  private all: Int32Array = Int32Array.of(EDGE);
  private length = 1;
  private readonly spellings = new StringTable();
  /** By code point, filled on first sight. */
  private readonly kinds = new Uint8Array(CODE_POINTS);
  private readonly singles = new Int32Array(CODE_POINTS);

  /** With `byCharacter`, every letter and digit is a unit. */
  constructor(private readonly byCharacter: boolean) {
    this.spellings.intern('');
  }

  get units(): Int32Array {
    return this.all.subarray(0, this.length);
  }

  /** One more than the highest unit. */
  get alphabet(): number {
    return this.spellings.length;
  }

  add(text: string): void {
    let [afterWord, afterSpace] = [false, false];
    for (let at = 0; at < text.length;) {
      const start = at;
      const code = text.codePointAt(at)!;
      const kind = this.kindOf(code);
      at += widthOf(code);
      if (kind === SPACE) afterSpace = true;
      else if (kind < CHARACTER) this.cut();
      else {
        const isWord = kind === WORD_PART;
        if (afterSpace && !(afterWord && isWord)) this.cut();
        at = this.endOfUnit(text, at, isWord);
        const isSingle = at === start + widthOf(code);
        const unit = (isSingle && this.singles[code]) || this.spellings.intern(text.slice(start, at));
        if (isSingle) this.singles[code] = unit;
        this.push(unit);
        this.count++;
        afterWord = isWord;
        afterSpace = false;
      }
    }
    this.cut();
  }

  /** The units from `start` on as they were written, with one space between words. */
  spell(start: number, length: number): string {
    let [text, afterWord] = ['', false];
    for (let at = start; at < start + length; at++) {
      const spelling = this.spellings.get(this.all[at]);
      const isWord = this.kindOf(spelling.codePointAt(0)!) === WORD_PART;
      text += afterWord && isWord ? ` ${spelling}` : spelling;
      afterWord = isWord;
    }
    return text;
  }

  private endOfUnit(text: string, at: number, isWord: boolean): number {
    while (at < text.length) {
      const code = text.codePointAt(at)!;
      const kind = this.kindOf(code);
      if (kind !== MARK && !(isWord && kind === WORD_PART)) break;
      at += widthOf(code);
    }
    return at;
  }

  private kindOf(code: number): number {
    if (this.kinds[code] === UNSEEN) this.kinds[code] = this.classify(String.fromCodePoint(code));
    return this.kinds[code];
  }

  private classify(character: string): number {
    if (/\p{Zs}/u.test(character)) return SPACE;
    if (/\p{M}/u.test(character)) return MARK;
    if (!/[\p{L}\p{N}]/u.test(character)) return CUT;
    return this.byCharacter || UNSPACED.test(character) ? CHARACTER : WORD_PART;
  }

  private cut(): void {
    if (this.all[this.length - 1] !== EDGE) this.push(EDGE);
  }

  private push(unit: number): void {
    if (this.length === MAX_LENGTH) {
      const problem = `New words are found in at most ${MAX_LENGTH / 1e6} million characters or words`;
      throw new KgError('KG_LIMIT', problem, 'Run kg words on a part of the text, and pretrain with that --lexicon');
    }
    (this.all = withRoom(this.all, this.length + 1))[this.length++] = unit;
  }
}
