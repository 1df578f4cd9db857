// Cutting documents, and finding their spans among tokens.
import type { Document, TextSpan } from 'keplm/core';

const SENTENCE_END = /[.!?]+ ?["'”’)\]]*\s+(?!\p{Ll})|[。！？]+["”’」』）]*\s*|\n\s*/gu;
const ABBREVIATION = /(?:^|[^\p{L}])(?:\p{Lu}|Mrs?|Ms|Dr|Prof|St|Mt|Jr|Sr|Gen|No|vs?|ca?|e\.g|i\.e)$/u;

/** The place of the first span that starts at `start` or later. */
function firstFrom(spans: readonly TextSpan[], start: number): number {
  let [low, high] = [0, spans.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (spans[middle].start < start) low = middle + 1;
    else high = middle;
  }
  return low;
}

const startingIn = <Span extends TextSpan>(spans: Span[], { start, end }: TextSpan): Span[] =>
  spans.slice(firstFrom(spans, start), firstFrom(spans, end));

/** 1 at each place where a cut would divide a mention or a word. */
function uncuttable({ text, mentions, words = [] }: Document): Uint8Array {
  const inside = new Uint8Array(text.length + 1);
  for (const spans of [mentions, words]) for (const { start, end } of spans) inside.fill(1, start + 1, end);
  return inside;
}

function trimmed(text: string, start: number, end: number): TextSpan[] {
  const part = text.slice(start, end);
  const first = end - part.trimStart().length;
  return first === end ? [] : [{ start: first, end: start + part.trimEnd().length }];
}

/** The source's own sentences, or else those found by punctuation, which never end inside a mention. */
export function sentenceSpans(document: Document): TextSpan[] {
  if (document.sentences) return document.sentences;
  const { text } = document;
  const inside = uncuttable(document);
  const sentences: TextSpan[] = [];
  let start = 0;
  for (const { 0: mark, index } of text.matchAll(SENTENCE_END)) {
    const isAbbreviation = mark === '. ' && ABBREVIATION.test(text.slice(Math.max(0, index - 6), index));
    if (isAbbreviation || inside[index + mark.length]) continue;
    sentences.push(...trimmed(text, start, (start = index + mark.length)));
  }
  return [...sentences, ...trimmed(text, start, text.length)];
}

/**
 * A stretch of a document as one of its own. It has the mentions and words that lie wholly inside, their entities in
 * the same order, and the relations between those. A word whose head lies outside has none.
 */
export function sliceDocument(document: Document, span: TextSpan): Document {
  const { start, end } = span;
  const moved = <Span extends TextSpan>(spans: Span[]): Span[] =>
    startingIn(spans, span)
      .filter((own) => own.end <= end)
      .map((own) => ({ ...own, start: own.start - start, end: own.end - start }));
  const mentions = moved(document.mentions);
  const kept = [...new Set(mentions.map(({ entity }) => entity))].sort((a, b) => a - b);
  const places = new Map(kept.map((entity, place) => [entity, place]));
  const placeOf = (entity: number): number => places.get(entity) as number;
  const slice: Document = {
    ...document,
    text: document.text.slice(start, end),
    entities: kept.map((entity) => document.entities[entity]),
    mentions: mentions.map((mention) => ({ ...mention, entity: placeOf(mention.entity) })),
    relations: document.relations
      .filter(({ head, tail }) => places.has(head) && places.has(tail))
      .map((relation) => ({ ...relation, head: placeOf(relation.head), tail: placeOf(relation.tail) })),
  };
  if (document.sentences) {
    const around = document.sentences.slice(
      Math.max(0, firstFrom(document.sentences, start) - 1),
      firstFrom(document.sentences, end),
    );
    slice.sentences = around
      .filter((own) => own.end > start)
      .map((own) => ({ start: Math.max(own.start, start) - start, end: Math.min(own.end, end) - start }));
  }
  if (document.words) {
    const first = firstFrom(document.words, start);
    slice.words = moved(document.words).map(({ head, ...word }, _, { length }) => {
      if (head === -1) return { ...word, head };
      return head !== undefined && head >= first && head < first + length ? { ...word, head: head - first } : word;
    });
  }
  return slice;
}

export const sentencesOf = (document: Document): Document[] =>
  sentenceSpans(document).map((span) => sliceDocument(document, span));

/** Divides an overlong sentence at spaces, or else between characters. Only a longer mention or word overruns. */
function* partsOf(text: string, inside: Uint8Array, { start, end }: TextSpan, most: number): Generator<TextSpan> {
  const canCut = (at: number): boolean => !inside[at] && (text.charCodeAt(at) & 0xfc00) !== 0xdc00;
  while (end - start > most) {
    let cut = start + most;
    while (cut > start + most / 2 && !(canCut(cut) && /\s/.test(text[cut]))) cut--;
    if (cut <= start + most / 2) for (cut = start + most; cut > start && !canCut(cut);) cut--;
    if (cut === start) for (cut++; cut < end && !canCut(cut);) cut++;
    yield* trimmed(text, start, (start = cut));
  }
  yield* trimmed(text, start, end);
}

/** Runs of whole sentences, each of up to `maxCharacters`. No mention or word is lost. */
export function windowsOf(document: Document, maxCharacters: number): Document[] {
  const inside = uncuttable(document);
  const windows: TextSpan[] = [];
  for (const sentence of sentenceSpans(document)) {
    for (const part of partsOf(document.text, inside, sentence, maxCharacters)) {
      const last = windows.at(-1);
      if (last && part.end - last.start <= maxCharacters) last.end = part.end;
      else windows.push(part);
    }
  }
  return windows.map((span) => sliceDocument(document, span));
}

/**
 * The tokens that each span touches, the end left out, or undefined for a span that the tokens stop short of.
 * `offsets` are each token's place in the one text. Those put around it have an empty place.
 */
export function tokenRanges(
  spans: readonly TextSpan[],
  offsets: readonly (readonly [start: number, end: number])[],
): (TextSpan | undefined)[] {
  const tokens = offsets.map(([start, end], index) => ({ start, end, index })).filter(({ start, end }) => end > start);
  return spans.map(({ start, end }) => {
    const last = firstFrom(tokens, end) - 1;
    if (last < 0 || tokens[last].end <= start || tokens[tokens.length - 1].end < end) return undefined;
    let first = last;
    while (first > 0 && tokens[first - 1].end > start) first--;
    return { start: tokens[first].index, end: tokens[last].index + 1 };
  });
}
