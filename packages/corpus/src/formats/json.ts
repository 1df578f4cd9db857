import type { Document } from 'keplm/core';
import { BadRow, type JsonRecord, type TextFile, parseJsonRow, readJsonRecords } from 'keplm/ingest';
import { extractedDocument } from '../wikipedia/extracted';
import { type Fields, asObject, asText, optional } from './fields';
import { parseMentionLists, parseSciErc, parseSpert } from './joint-records';
import { located, parseLines, parseMarkedText } from './lines';
import { parseDependencies, parseDocument, parseTrex } from './offset-records';
import { parseDocRed, parseFewRel, parseTacred } from './relation-records';

/** The first layout whose keys a record has all of is the one that reads it. */
const LAYOUTS: [keys: string[], parse: (record: Fields, key?: string) => Document][] = [
  [['vertexSet'], parseDocRed],
  [['h', 't'], parseFewRel],
  [['subj_start'], parseTacred],
  [['sent', 'pairs'], parseDependencies],
  [['mentions'], parseDocument],
  [['tokens', 'entities', 'relations'], parseSpert],
  [['doc_key', 'sentences'], parseSciErc],
  [['sentText'], parseMentionLists],
  [['text', 'triples'], parseTrex],
  [['text', 'title', 'url'], ({ title, text }) => extractedDocument(asText(title, '"title"'), asText(text, '"text"'))],
  [
    ['text'],
    ({ title, text }) => ({ ...optional('title', title, asText), ...parseMarkedText(asText(text, '"text"')) }),
  ],
];

/** Throws a `BadRow` for a record that is in no layout, or breaks its own. */
export function parseRecord(record: Fields, key?: string): Document {
  const layout = LAYOUTS.find(([keys]) => keys.every((name) => name in record));
  if (layout) return layout[1](record, key);
  const problem = `no known layout has the keys ${Object.keys(record).slice(0, 6).join(', ') || '(none)'}`;
  throw new BadRow(problem, 'Put the text under "text", or use the layout of DocRED, FewRel, TACRED or T-REx');
}

/** FewRel's start: a key, and a list of records that begin with one of its own keys. */
const MAP_OF_LISTS = /^\{\s*"[^"]*"\s*:\s*\[\s*\{\s*"(tokens|h|t)"\s*:/;

function recordsOf(file: TextFile): AsyncGenerator<Omit<JsonRecord, 'bytes'>> {
  const start = file.sample.join('\n').trimStart();
  if (start.startsWith('[')) return readJsonRecords(file, 1);
  if (MAP_OF_LISTS.test(start)) return readJsonRecords(file, 2);
  if (/^\{\s*\n/.test(start)) return readJsonRecords(file, 0);
  return parseLines(file, (line) => (/\S/.test(line) ? { value: parseJsonRow(line), line: file.line } : undefined));
}

/** What `parse` makes of each object in an array, a map of lists or JSON Lines. */
export async function* parseRecords<Item>(
  file: TextFile,
  parse: (record: Fields, key?: string) => Item,
): AsyncGenerator<Item> {
  let count = 0;
  for await (const { value, line, key } of recordsOf(file)) {
    count++;
    try {
      yield parse(asObject(value, 'the record'), key);
    } catch (error) {
      throw located(error, file.name, line, `in record ${count}, `);
    }
  }
}

export const readJsonDocuments = (file: TextFile): AsyncGenerator<Document> => parseRecords(file, parseRecord);
