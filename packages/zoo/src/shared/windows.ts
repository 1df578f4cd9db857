import type { Document, TextSpan } from 'keplm/core';
import { tokenRanges, windowsOf } from 'keplm/corpus';
import type { AlignedTokens, Tokenizer } from 'keplm/encoder';

/** `start` and `end` count tokens. */
export interface TokenMention extends TextSpan {
  /** An index into the document's entities. */
  entity: number;
  /** An index into the document's mentions. */
  mention: number;
}

export interface TokenWindow extends AlignedTokens {
  document: Document;
  /** Without any that the length cut off. */
  mentions: TokenMention[];
}

/** About what a tokenizer makes a token of: a Chinese or Japanese character, a mark, or a few letters or digits. */
const LIKELY_TOKEN = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]|\p{sc=Latin}{1,6}|\d{1,3}|\S/gu;
/** Leaves room for the special tokens, and for a window that is denser than its document. */
const FILL = 0.9;

/** Runs of whole sentences that should fit in `maxLength` tokens, judged without a tokenizer, which is far slower. */
export function windowsWithin(document: Document, maxLength: number): Document[] {
  const { text } = document;
  const tokens = text.match(LIKELY_TOKEN)?.length ?? 1;
  return windowsOf(document, Math.max(1, Math.floor((FILL * (maxLength - 2) * text.length) / tokens)));
}

/** Cuts each document to `maxLength` tokens, and finds its mentions among them. */
export async function tokenizeWindows(
  documents: readonly Document[],
  tokenizer: Tokenizer,
  maxLength: number,
): Promise<TokenWindow[]> {
  const texts = documents.map(({ text }) => text);
  return (await tokenizer.align(texts, maxLength)).map((tokens, at) => {
    const document = documents[at];
    const mentions = tokenRanges(document.mentions, tokens.offsets).flatMap((range, mention) =>
      range ? [{ ...range, entity: document.mentions[mention].entity, mention }] : [],
    );
    return { ...tokens, document, mentions };
  });
}
