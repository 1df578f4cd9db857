// EasyNLP's corpus for DKPLM: a Python dict a line, whose mentions each name a row of two files of vectors.
import type { Document, Mention } from 'keplm/core';
import { BadRow } from 'keplm/ingest';
import { ENTITY_MARK, parseMarkedText } from './lines';
import { type PythonValue, parsePythonDict, pythonString } from './python-literal';

/** Counted from 0, in `entity_emb.txt` and `rel_emb.txt`. */
export interface VectorRows {
  entity: number;
  relation: number;
}

/** A mention keeps its rows when its document is cut or linked. */
export interface VectorMention extends Mention {
  rows?: VectorRows;
}

function rowsOf(value: PythonValue = [], key: string, mentions: number): number[] {
  if (!Array.isArray(value) || !value.every((row) => Number.isInteger(row) && row >= 0))
    throw new BadRow(`'${key}' is not a list of row numbers`, 'Write whole numbers from 0, such as [2, 1]');
  if (value.length === mentions) return value;
  const problem = `the text marks ${mentions} mentions, and '${key}' has ${value.length} ids`;
  throw new BadRow(problem, 'Give one id for each mention');
}

export function parseEasyNlpLine(line: string): Document {
  const fields = parsePythonDict(line);
  const text = fields.get('text');
  if (typeof text !== 'string') throw new BadRow("there is no string under 'text'", 'Put the marked text there');
  const document = parseMarkedText(text);
  const marked = text.split(ENTITY_MARK).filter((_, at) => at % 2 === 1);
  const entityKey = fields.has('replaced_entity_id') ? 'replaced_entity_id' : 'replced_entity_id';
  const [entities, relations] = [entityKey, 'relation_id'].map((key) => rowsOf(fields.get(key), key, marked.length));
  // A blank between two marks has ids, and is no mention.
  const rows = marked.flatMap((part, at) => (part.trim() ? [{ entity: entities[at], relation: relations[at] }] : []));
  return {
    ...document,
    mentions: document.mentions.map((mention, at): VectorMention => ({ ...mention, rows: rows[at] })),
  };
}

/** Marks the mentions that have rows, which must not overlap. The key is misspelt as EasyNLP needs it. */
export function easyNlpLine(text: string, mentions: readonly VectorMention[]): string {
  const marked = mentions.filter(({ rows }) => rows);
  const cuts = [0, ...marked.flatMap(({ start, end }) => [start, end])];
  // The format cannot escape a mark that is part of the text.
  const parts = cuts.map((cut, at) => text.slice(cut, cuts[at + 1]).replaceAll(ENTITY_MARK, ENTITY_MARK.toLowerCase()));
  const list = (key: keyof VectorRows): string => `[${marked.map(({ rows }) => rows![key]).join(', ')}]`;
  return `{'text': ${pythonString(parts.join(ENTITY_MARK))}, 'relation_id': ${list('relation')}, 'replced_entity_id': ${list('entity')}}`;
}
