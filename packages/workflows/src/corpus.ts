import { formatBytes, InputError, KgError, StringColumn } from 'keplm/core';
import { readLines } from 'keplm/ingest';

/** A corpus is held in memory. At the speed of a processor, training would take weeks to read this much. */
const MAX_CORPUS_BYTES = 1e9;

/** The documents of a plain-text corpus: its lines, less the blank ones. */
export async function* readDocuments(file: string): AsyncGenerator<string> {
  let found = false;
  for await (const { text } of readLines(file)) {
    if (text.trim() === '') continue;
    found = true;
    yield text;
  }
  if (!found) throw new InputError({ file }, 'this file holds no text', 'Write one document on each line');
}

export async function loadCorpus(file: string): Promise<StringColumn> {
  // Its pages cost nothing until they are written.
  const bytes = Buffer.allocUnsafe(MAX_CORPUS_BYTES);
  const offsets = [0];
  let end = 0;
  for await (const text of readDocuments(file)) {
    if (end + Buffer.byteLength(text) > bytes.length)
      throw new KgError(
        'KG_LIMIT',
        `The corpus ${file} holds over ${formatBytes(MAX_CORPUS_BYTES)} of text`,
        'Give a part of it',
      );
    offsets.push((end += bytes.write(text, end)));
  }
  return new StringColumn(bytes.subarray(0, end), Uint32Array.from(offsets));
}
