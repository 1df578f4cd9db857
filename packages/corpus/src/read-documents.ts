import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { type Document, InputError } from 'keplm/core';
import { STANDARD_INPUT, type TextFile, displayName, openTextFile } from 'keplm/ingest';
import { type CorpusFormat, readFormat, recogniseFormat } from './formats';
import { parseRecords } from './formats/json';
import { readTextColumn } from './formats/table';
import { extractedJsonPage, readExtractedPages } from './wikipedia/extracted';
import type { WikiPage } from './wikipedia/page';
import { readXmlPages } from './wikipedia/xml';

export interface ReadDocumentsOptions {
  /** Recognised from each file's start by default. */
  format?: CorpusFormat;
  /** A WHATWG label, such as `gb18030`. UTF-8 by default. */
  encoding?: string;
  /** Told of each stretch of the files that is read, as stored. `corpusBytes` gives the total. */
  onBytes?: (count: number) => void;
  /** May refuse a document by throwing a `BadRow`, which is reported with its file and line. */
  check?: (document: Document) => void;
}

/** The path itself or, for a folder, the files under it in the order of their names, less the hidden ones. */
async function corpusFiles(path: string): Promise<string[]> {
  // A path that cannot be examined is left for the reader to report.
  const found = path === STANDARD_INPUT ? undefined : await stat(path).catch(() => undefined);
  if (!found?.isDirectory()) return [path];
  const names = (await readdir(path)).filter((name) => !name.startsWith('.')).sort();
  return (await Promise.all(names.map((name) => corpusFiles(join(path, name))))).flat();
}

/** The size as stored, or undefined for what can be read only once, such as a pipe. */
export async function corpusBytes(path: string): Promise<number | undefined> {
  let total = 0;
  for (const file of await corpusFiles(path)) {
    const found = file === STANDARD_INPUT ? undefined : await stat(file).catch(() => undefined);
    if (!found?.isFile()) return undefined;
    total += found.size;
  }
  return total;
}

export async function* readEachFile<Item>(
  path: string,
  { format, encoding, onBytes }: ReadDocumentsOptions,
  read: (file: TextFile, format: CorpusFormat) => AsyncIterable<Item> | Iterable<Item>,
): AsyncGenerator<Item> {
  for (const name of await corpusFiles(path)) {
    const file = await openTextFile(name, { encoding, onBytes });
    try {
      yield* read(file, format ?? recogniseFormat(file));
    } finally {
      await file.close();
    }
  }
}

/**
 * Streams the documents of a file, of a folder of files or, for `-`, of standard input, with whatever the source marks
 * in them. Undoes gzip and bzip2. Blank documents are passed over, and a source with no other is an error.
 */
export async function* readDocuments(path: string, options: ReadDocumentsOptions = {}): AsyncGenerator<Document> {
  let found = false;
  yield* readEachFile(path, options, async function* (file, format) {
    for await (const document of readFormat(file, format)) {
      if (!/\S/.test(document.text)) continue;
      found = true;
      if (options.check) file.attempt(document, options.check, ({ text }) => text);
      yield document;
    }
  });
  if (!found) {
    throw new InputError({ file: displayName(path) }, 'this file holds no text', 'Write one document on each line');
  }
}

/** A text for each line, row or record. Blank lines count and marks stay, so that results line up with the file. */
export function readTexts(path: string, options: ReadDocumentsOptions = {}): AsyncGenerator<string> {
  return readEachFile(path, options, async function* (file, format) {
    if (format === 'marked' || format === 'text') for await (const block of file.blocks()) yield* file.linesOf(block);
    else for await (const { text } of format === 'table' ? readTextColumn(file) : readFormat(file, format)) yield text;
  });
}

/** Streams the articles and redirects of a MediaWiki XML dump, or the articles of WikiExtractor's output. */
export function readWikiPages(path: string, options: ReadDocumentsOptions = {}): AsyncGenerator<WikiPage> {
  return readEachFile(path, options, (file, format) => {
    if (format === 'wikipedia-xml') return readXmlPages(file);
    if (format === 'wikiextractor') return readExtractedPages(file);
    if (format === 'json') return parseRecords(file, extractedJsonPage);
    const remedy = "Give a pages-articles XML dump, or WikiExtractor's output";
    throw new InputError({ file: file.name }, 'this file holds no Wikipedia pages', remedy);
  });
}
