import type { TextSpan } from 'keplm/core';

export interface TaggedWord extends TextSpan {
  /** A Universal Dependencies part of speech: `X` for a word that is not English. */
  tag: string;
  /** In lower case. */
  lemma: string;
}

export type Tagger = (text: string) => TaggedWord[];

let loaded: Promise<Tagger> | undefined;

/** winkNLP's English model, loaded once and only by a job that tags. */
export const loadTagger = (): Promise<Tagger> => (loaded ??= createTagger());

async function createTagger(): Promise<Tagger> {
  const nlp = (await import('wink-nlp')).default((await import('wink-eng-lite-web-model')).default, ['pos']);
  const segmenter = new Intl.Segmenter('zh', { granularity: 'word' });
  return (text) => {
    const tokens = nlp.readDoc(text).tokens();
    // The library's types have the wrong signature for `lemma`.
    const [tags, lemmas] = [tokens.out(nlp.its.pos), tokens.out(nlp.its.lemma as never)] as string[][];
    let next = 0;
    return tokens.out().flatMap((word, at): TaggedWord[] => {
      const start = text.indexOf(word, next);
      if (start < 0 || tags[at] === 'SPACE') return [];
      next = start + word.length;
      if (tags[at] !== 'X') return [{ start, end: next, tag: tags[at], lemma: (lemmas[at] ?? word).toLowerCase() }];
      // A script without spaces arrives as one token.
      return Array.from(segmenter.segment(word), ({ segment, index }) => ({
        start: start + index,
        end: start + index + segment.length,
        tag: 'X',
        lemma: segment.toLowerCase(),
      }));
    });
  };
}

const LETTERS: Record<string, string> = { DET: 'D', ADJ: 'A', NOUN: 'N', PROPN: 'N', NUM: 'N' };
/** Over a letter for each word, where `-` is a hyphen inside a word. */
const NOUN_CHUNK = /D?(?:[AN]-?)*N/g;

/** Nouns with the determiner and modifiers before them. In another language, runs of capitalised words. */
export function nounChunks(text: string, words: readonly TaggedWord[]): TextSpan[] {
  const joins = words.map(
    ({ start, end }, at) =>
      text.slice(start, end) === '-' && words[at - 1]?.end === start && words[at + 1]?.start === end,
  );
  const letters = words.map(({ start, tag }, at) => {
    if (joins[at]) return '-';
    if (tag === 'X' && /\p{Lu}/u.test(text[start])) return 'N';
    // As in "well-known".
    return LETTERS[tag] ?? (joins[at - 1] || joins[at + 1] ? 'A' : ' ');
  });
  return Array.from(letters.join('').matchAll(NOUN_CHUNK), ({ 0: chunk, index }) => ({
    start: words[index].start,
    end: words[index + chunk.length - 1].end,
  }));
}
