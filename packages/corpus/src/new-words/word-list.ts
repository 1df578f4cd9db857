import { InputError } from 'keplm/core';
import { displayName, readLines } from 'keplm/ingest';
import { StringTable } from '../string-table';

/** What follows a word: further columns, or a segmenter's count and part of speech, as in `北京 34488 ns`. */
const AFTER_WORD = /\t.*|[,，](?! ).*|(?<=\p{sc=Han}) \d+(?: [a-z]+)?\s*$/su;

/** As words are compared: with one space for any white space. */
export const tidySpaces = (text: string): string => text.replace(/\s+/g, ' ').trim();

/** The distinct words of a file that has one at the start of each line, in their order. */
export async function readWordList(path: string, encoding?: string): Promise<StringTable> {
  const words = new StringTable();
  for await (const { text } of readLines(path, { encoding })) {
    const word = tidySpaces(/^"([^"]*)"\s*(?:[\t,;]|$)/.exec(text)?.[1] ?? text.replace(AFTER_WORD, ''));
    if (word !== '') words.intern(word);
  }
  if (words.length > 0) return words;
  throw new InputError({ file: displayName(path) }, 'this file holds no words', 'Write one word on each line');
}
