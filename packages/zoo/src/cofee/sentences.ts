// CoFEE's examples: sentences as words, with their mentions as spans of words.
import type { Document, DocumentEntity, TextSpan } from 'keplm/core';
import { sentencesOf } from 'keplm/corpus';
import { rawWords } from 'keplm/tasks';
import { windowsWithin } from '../shared';

/** Words from `start` up to `end`, which answer the query of this place. */
export interface Answer extends TextSpan {
  query: number;
  /** Its cluster, in the last stage. */
  cluster?: number;
}

export interface Sentence {
  words: string[];
  answers: Answer[];
}

/** The place of a mention's type among the types, or -1 if it has none. */
export type TypeOf = (text: string, entity: DocumentEntity) => number;

/** Left free for the query when sentences are cut, as a share of the length. */
const QUERY_SHARE = 1 / 8;

/** The sentences that have a mention, a long one in parts. */
export const mentioningSentences = (document: Document, maxLength: number): Document[] =>
  sentencesOf(document)
    .flatMap((sentence) => windowsWithin(sentence, Math.ceil(maxLength * (1 - QUERY_SHARE))))
    .filter(({ mentions }) => mentions.length > 0)
    .map(({ title, text, entities, mentions }) => ({ title, text, entities, mentions, relations: [] }));

/** Words are divided as those of running text are for `kg predict`, and also at the ends of each mention. */
export function sentenceOf({ text, mentions, entities }: Document, typeOf: TypeOf): Sentence {
  const cuts = [...new Set([0, text.length, ...mentions.flatMap(({ start, end }) => [start, end])])].sort(
    (a, b) => a - b,
  );
  const words: string[] = [];
  const wordAt = new Map(cuts.map((cut, at) => [cut, words.push(...rawWords(text.slice(cuts[at - 1] ?? 0, cut)))]));
  const answers = mentions.map(({ start, end, entity }) => ({
    start: wordAt.get(start)!,
    end: wordAt.get(end)!,
    query: typeOf(text.slice(start, end), entities[entity]),
  }));
  return { words, answers: answers.filter(({ start, end, query }) => query >= 0 && end > start) };
}
