import { InputError } from 'keplm/core';
import { displayName, findSheet, openTextFile, readSheet } from 'keplm/ingest';
import { StringTable } from '../string-table';

/** What follows a word: further columns, or a segmenter's count and part of speech, as in `北京 34488 ns`. */
const AFTER_WORD = /\t.*|[,，](?! ).*|(?<=\p{sc=Han}) \d+(?: [a-z]+)?\s*$/su;

/** As words are compared: with one space for any white space. */
export const tidySpaces = (text: string): string => text.replace(/\s+/g, ' ').trim();

/** As `columnKey` spells them. */
const NAME_COLUMN = /^(names?|words?|terms?|entity|mention|词|词语|名称)$/;

/** The names in a table's column of names, or else in its first. In a plain list, `nameIn` finds each line's. */
export async function* readNames(
  path: string,
  encoding: string | undefined,
  nameIn: (line: string) => string,
): AsyncGenerator<string> {
  const file = await openTextFile(path, { encoding });
  try {
    const sheet = findSheet(file, (keys) => keys.some((key) => NAME_COLUMN.test(key)), ['\t']);
    if (sheet) {
      const column = Math.max(
        0,
        sheet.keys.findIndex((key) => NAME_COLUMN.test(key)),
      );
      for await (const rows of readSheet(file, sheet)) for (const { cells } of rows) yield cells[column] ?? '';
    } else for await (const block of file.blocks()) for (const line of file.linesOf(block)) yield nameIn(line);
  } finally {
    await file.close();
  }
}

const wordIn = (line: string): string => /^"([^"]*)"\s*(?:[\t,;]|$)/.exec(line)?.[1] ?? line.replace(AFTER_WORD, '');

/** The distinct words of a file that has one at the start of each line, in their order. */
export async function readWordList(path: string, encoding?: string): Promise<StringTable> {
  const words = new StringTable();
  for await (const name of readNames(path, encoding, wordIn)) if (/\S/.test(name)) words.intern(tidySpaces(name));
  if (words.length > 0) return words;
  throw new InputError({ file: displayName(path) }, 'this file holds no words', 'Write one word on each line');
}
