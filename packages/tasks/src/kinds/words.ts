import type { Frame, Framer, Piece, SplitText } from '../framer';

export interface SplitWords extends SplitText {
  /** Each word's first piece, or -1 for a word that the tokenizer drops, such as a zero-width space. */
  firsts: number[];
}

const UNSPACED = /[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\u3000-\u303f\uff00-\uffef]/u;
/** SentencePiece's mark for the start of a word. */
export const WORD_START = '▁';

const spaceBefore = (words: readonly string[], at: number): string =>
  at === 0 || UNSPACED.test(words[at]) || UNSPACED.test(words[at - 1]) ? '' : ' ';

/** With spaces between them, except in Chinese. */
export const joinWords = (words: readonly string[]): string =>
  words.map((word, at) => spaceBefore(words, at) + word).join('');

/**
 * Tokenizes sentences so that no piece crosses a word's end. The resulting text has no spaces within Chinese, as it
 * was written, so that names can be looked up in it.
 */
export async function splitWords(framer: Framer, sentences: readonly (readonly string[])[]): Promise<SplitWords[]> {
  const spaced = await framer.split(sentences.map((words) => words.join(' ')));
  return sentences.map((words, index) => {
    const all = spaced[index].pieces;
    const pieces: Piece[] = [];
    let [text, spacedEnd, next] = ['', -1, 0];
    const firsts = words.map((word, at) => {
      const isUnspaced = UNSPACED.test(word);
      text += spaceBefore(words, at);
      const [start, first] = [text.length, pieces.length];
      text += word;
      spacedEnd += 1 + word.length;
      const moved = (offset: number): number => Math.max(start, offset + text.length - spacedEnd);
      for (; next < all.length && all[next].start < spacedEnd; next++) {
        const { id, start, end } = all[next];
        // Such a mark only records the space that was added here, and would double the length.
        if (!isUnspaced || framer.tokenizer.tokenOf(id) !== WORD_START)
          pieces.push({ id, start: moved(start), end: moved(end) });
      }
      return pieces.length > first ? first : -1;
    });
    return { text, pieces, firsts };
  });
}

/** The words whose first pieces lie in each of the stretches, which are in order and do not overlap. */
export function wordsOwnedBy(stretches: readonly { end: number }[], firsts: readonly number[]): number[][] {
  let next = 0;
  return stretches.map(({ end }) => {
    const words: number[] = [];
    for (; next < firsts.length && firsts[next] < end; next++) if (firsts[next] >= 0) words.push(next);
    return words;
  });
}

/** A sentence in windows, each after the `query` if there is one. A frame is read at the words that it shows best. */
export function wordWindows(framer: Framer, text: SplitWords, query?: SplitText): { frame: Frame; words: number[] }[] {
  const windows = framer.windows(text, query);
  const stretches = windows.map(({ window }) => window.own);
  return wordsOwnedBy(stretches, text.firsts).map((words, place) => {
    const { frame, shift } = windows[place];
    return { frame: { ...frame, read: words.map((word) => text.firsts[word] + shift) }, words };
  });
}
