import { statSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { sep } from 'node:path';
import { KgError, type JobControl } from 'keplm/core';
import { discoverWords, readWordList, type Discovery, type DiscoverySettings } from 'keplm/corpus';
import { publish, realPath } from '../linking/publish';
import { openSource } from '../linking/source';

export interface FindWordsOptions extends Partial<DiscoverySettings>, JobControl {
  /** Plain text or any annotated format: a file, a folder of files, or `-` for standard input. */
  corpus: string;
  /** Known words to leave out, one at the start of each line. */
  dictionary?: string;
  /** Of both files. */
  encoding?: string;
  /** A file for the words alone, one a line. */
  out?: string;
}

function checkOutput(out: string, inputs: (string | undefined)[]): void {
  const isInput = inputs.some((input) => input && `${realPath(out)}${sep}`.startsWith(`${realPath(input)}${sep}`));
  if (out === '' || isInput || statSync(out, { throwIfNoEntry: false })?.isFile() === false)
    throw new KgError('KG_USAGE', `--out ${out} is an input, or no ordinary file`, 'Give a new file');
}

/** Finds a corpus's likely words and names from its statistics alone. */
export async function findWords({ corpus, dictionary, out, ...options }: FindWordsOptions): Promise<Discovery> {
  if (out !== undefined) checkOutput(out, [corpus, dictionary]);
  const known = dictionary === undefined ? undefined : await readWordList(dictionary, options.encoding);
  async function* texts(): AsyncGenerator<string> {
    for await (const { text } of (await openSource(corpus, options)).read('Reading')) yield text;
  }
  const found = await discoverWords(texts(), { ...options, dictionary: known });
  if (out !== undefined)
    await publish(out, (draft) => writeFile(draft, found.words.map(({ word }) => `${word}\n`).join('')));
  return found;
}
