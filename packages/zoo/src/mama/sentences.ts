// Divides a document into sentences, and those into the units that the search steps between.
import type { Document, TextSpan } from 'keplm/core';
import { sentenceSpans, sliceDocument, type Linker } from 'keplm/corpus';
import { windowsWithin } from '../shared';
import { nounChunks, type TaggedWord, type Tagger } from './tagger';

/** What may be a head or a tail. */
export interface Anchor extends TextSpan {
  role: 'anchor';
  name: string;
  /** Present only if the store has the entity. */
  id?: string;
}

/** Only a `word` may be part of a relation. */
export type Unit = Anchor | (TaggedWord & { role: 'word' | 'mark' });

export interface Sentence {
  /** Each counted from 1. */
  document: number;
  sentence: number;
  /** Where the text starts in the document. The units' places are in the text. */
  offset: number;
  text: string;
  /** In order, and without overlaps. */
  units: Unit[];
}

export interface SentenceOptions {
  tag: Tagger;
  maxLength: number;
  linker?: Linker;
  commonWords?: boolean;
}

const ARTICLE = /^(the|an?)\s+/i;

export const wordsAt = (text: string, { start, end }: TextSpan): string => text.slice(start, end).replace(/\s+/g, ' ');

function unitsOf(
  { text, mentions, entities }: Document,
  findsChunks: boolean,
  { tag, linker }: SentenceOptions,
): Unit[] {
  const units: Unit[] = [];
  const taken = new Uint8Array(text.length);
  function add(unit: Unit): void {
    if (taken.subarray(unit.start, unit.end).includes(1)) return;
    taken.fill(1, unit.start, unit.end);
    units.push(unit);
  }
  for (const { entity, start, end } of mentions.toSorted((a, b) => b.end - b.start - (a.end - a.start))) {
    const { id } = entities[entity];
    const isLinked = linker !== undefined && linker.indexOf(id) >= 0;
    add({ role: 'anchor', start, end, name: wordsAt(text, { start, end }), id: isLinked ? id : undefined });
  }
  const words = tag(text);
  for (const chunk of findsChunks ? nounChunks(text, words) : [])
    add({ role: 'anchor', ...chunk, name: wordsAt(text, chunk).replace(ARTICLE, '') });
  for (const word of words) add({ role: /[\p{L}\p{N}]/u.test(word.lemma) ? 'word' : 'mark', ...word });
  return units.sort((a, b) => a.start - b.start);
}

function hasWordBetweenAnchors(units: readonly Unit[]): boolean {
  const roles = units.map(({ role }) => role);
  const word = roles.indexOf('word', roles.indexOf('anchor'));
  return word >= 0 && word < roles.lastIndexOf('anchor');
}

/**
 * Those of a document's sentences that could state a fact; an overlong one comes in parts. The anchors are the
 * document's own mentions. If it has none, they are the store's names and the noun chunks that hold none of those.
 */
export function* sentencesToSearch(source: Document, number: number, options: SentenceOptions): Generator<Sentence> {
  const { linker, commonWords, maxLength } = options;
  const isPlain = source.mentions.length === 0;
  const linked = (isPlain ? linker?.link(source, { commonWords }) : linker?.resolve(source)) ?? source;
  const document = { ...linked, relations: [] };
  for (const [index, span] of sentenceSpans(document).entries()) {
    let next = span.start;
    for (const part of windowsWithin(sliceDocument(document, span), maxLength)) {
      const { text } = part;
      const offset = document.text.indexOf(text, next);
      next = offset + text.length;
      const units = unitsOf(part, isPlain, options);
      if (hasWordBetweenAnchors(units)) yield { document: number, sentence: index + 1, offset, text, units };
    }
  }
}
