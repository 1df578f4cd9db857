import { createHash } from 'node:crypto';
import { KgError, type TextSpan } from 'keplm/core';
import { StringTable, tidySpaces, withRoom } from 'keplm/corpus';
import type { Tokenizer } from 'keplm/encoder';
import { WORD_START } from 'keplm/tasks';

/** The id of a token that lies in no name. */
export const NO_NAME = 0;
/** In UTF-16 units. Every prefix of a name is stored. */
const LONGEST_NAME = 400;

interface PlacedToken extends TextSpan {
  at: number;
}

/** The tokens that stand for some of the text, less the white space that they begin with. */
function visibleTokens(text: string, spans: readonly (TextSpan | undefined)[]): PlacedToken[] {
  return spans.flatMap((span, at) => {
    const length = span ? text.slice(span.start, span.end).trimStart().length : 0;
    return length > 0 ? [{ start: span!.end - length, end: span!.end, at }] : [];
  });
}

/** Distinct names, with ids from 1 in their order. */
export class Lexicon {
  private readonly prefixes = new StringTable();
  /** By prefix: its id if it is a whole name. */
  private ids: Int32Array = new Int32Array(0);

  constructor(readonly names: readonly string[]) {
    names.forEach((name, at) => {
      if (name.length > LONGEST_NAME) {
        const problem = `The name "${name.slice(0, 20)}…" has over ${LONGEST_NAME} characters`;
        throw new KgError('KG_LIMIT', problem, 'Give a lexicon with one name on each line');
      }
      let prefix = '';
      for (const character of name) this.prefixes.intern((prefix += character));
      (this.ids = withRoom(this.ids, this.prefixes.length))[this.prefixes.indexOf(name)] = at + 1;
    });
  }

  get fingerprint(): string {
    return createHash('sha256').update(this.names.join('\n')).digest('hex').slice(0, 16);
  }

  idOf(name: string): number {
    return this.ids[this.prefixes.indexOf(name)] ?? NO_NAME;
  }

  /**
   * The name of each token. From left to right, the longest name that begins and ends where tokens do is taken.
   * `spans` say where the tokens lie in the text, and are absent or empty for any that are not its own.
   */
  match(text: string, tokenIds: readonly number[], spans: (TextSpan | undefined)[], tokenizer: Tokenizer): number[] {
    // SentencePiece gives a lone word-start mark the place of the character after it.
    const isMark = (at: number): boolean => tokenizer.tokenOf(tokenIds[at]) === WORD_START;
    const tokens = visibleTokens(text, spans).filter(({ at }) => !isMark(at));
    // Several byte-level tokens may share a character.
    const isBoundary = (next: number): boolean =>
      next === 0 || next === tokens.length || tokens[next - 1].end <= tokens[next].start;
    const matched = new Array<number>(spans.length).fill(NO_NAME);
    for (let first = 0; first < tokens.length;) {
      let [name, after] = [NO_NAME, first + 1];
      for (let last = first; last < tokens.length && isBoundary(first); last++) {
        const prefix = this.prefixes.indexOf(tidySpaces(text.slice(tokens[first].start, tokens[last].end)));
        if (prefix < 0) break;
        if (this.ids[prefix] !== NO_NAME && isBoundary(last + 1)) [name, after] = [this.ids[prefix], last + 1];
      }
      for (; first < after; first++) matched[tokens[first].at] = name;
    }
    return matched;
  }
}
