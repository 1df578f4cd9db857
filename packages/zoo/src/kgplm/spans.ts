// Which of a window's tokens are corrupted.
import type { Random, TextSpan } from 'keplm/core';
import type { Tokenizer } from 'keplm/encoder';
import type { TokenMention, TokenWindow } from '../shared';

export const CORRUPTED_SHARE = 0.15;

export const lengthOf = ({ start, end }: TextSpan): number => end - start;

/** The mentions that may be corrupted: of two that overlap the longer, and none that holds a special token. */
export function knowledgeSpans({ ids, mentions }: TokenWindow, { specialIds }: Tokenizer): TokenMention[] {
  const taken = Uint8Array.from(ids, (id) => +specialIds.has(id));
  const spans: TokenMention[] = [];
  for (const mention of mentions.toSorted((a, b) => lengthOf(b) - lengthOf(a))) {
    if (taken.subarray(mention.start, mention.end).includes(1)) continue;
    taken.fill(1, mention.start, mention.end);
    spans.push(mention);
  }
  return spans;
}

/** The whole words that touch no mention and no special token. */
export function plainWords({ ids, words, mentions }: TokenWindow, { specialIds }: Tokenizer): TextSpan[] {
  const taken = Uint8Array.from(ids, (id) => +specialIds.has(id));
  for (const { start, end } of mentions) taken.fill(1, start, end);
  const spans: TextSpan[] = [];
  words.forEach((word, at) => {
    if (at > 0 && word === words[at - 1]) spans.at(-1)!.end++;
    else spans.push({ start: at, end: at + 1 });
  });
  return spans.filter(({ start, end }) => !taken.subarray(start, end).includes(1));
}

export const budgetOf = ({ ids }: TokenWindow, { specialIds }: Tokenizer): number =>
  Math.max(1, Math.round(CORRUPTED_SHARE * ids.filter((id) => !specialIds.has(id)).length));

/** Visits the spans in random order, and takes each that still fits in `budget` tokens. */
export function takeWithin<Span extends TextSpan>(spans: readonly Span[], budget: number, random: Random): Span[] {
  const taken: Span[] = [];
  for (const span of random.shuffle([...spans])) {
    if (lengthOf(span) > budget) continue;
    budget -= lengthOf(span);
    taken.push(span);
  }
  return taken;
}

/** `takeWithin`, or else one of the shortest. */
export function chooseSpans<Span extends TextSpan>(spans: readonly Span[], budget: number, random: Random): Span[] {
  const taken = takeWithin(spans, budget, random);
  if (taken.length > 0) return taken;
  const shuffled = random.shuffle([...spans]);
  return shuffled.sort((a, b) => lengthOf(a) - lengthOf(b)).slice(0, 1);
}

/** Where no mention would be left true, being a mention would give the answer away. So half of them are then spared. */
export const toFalsify = <Span>(chosen: Span[], all: readonly Span[], random: Random): Span[] =>
  chosen.length < all.length ? chosen : chosen.filter(() => random.next() < 0.5);
