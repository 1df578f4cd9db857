import { InputError, isObject } from 'keplm/core';
import type { Linker } from 'keplm/corpus';
import { excerpt, openTextFile, readJsonRecords } from 'keplm/ingest';
import type { PhraseMapping } from 'keplm/zoo';

/** Reads a table of phrases as `extractFacts` writes it, after someone has edited it. */
export async function readPhraseFile(path: string, linker: Linker): Promise<PhraseMapping[]> {
  const relations = new Set(linker.relations.ids);
  const mappings = new Map<string, PhraseMapping>();
  const file = await openTextFile(path);
  try {
    for await (const { value, line } of readJsonRecords(file)) {
      const at = { file: file.name, line };
      const { phrase: written, relation, reversed = false } = isObject(value) ? value : {};
      if (typeof written !== 'string' || typeof relation !== 'string' || typeof reversed !== 'boolean') {
        const remedy = 'Write lines such as {"phrase": "bear in", "relation": "P19", "reversed": false}';
        throw new InputError(at, 'this maps no phrase to a relation', remedy);
      }
      const phrase = written.trim().toLowerCase();
      if (!relations.has(relation))
        throw new InputError(at, `the store has no relation ${excerpt(relation)}`, 'Give the id of one that it has');
      if (mappings.has(phrase)) throw new InputError(at, `${excerpt(phrase)} is mapped twice`, 'Keep one of its lines');
      mappings.set(phrase, { phrase, relation, reversed });
    }
  } finally {
    await file.close();
  }
  return [...mappings.values()];
}
