import type { TextSpan } from 'keplm/core';
import type { AttentionGraph } from './attention';
import { searchPaths } from './search';
import { wordsAt, type Anchor } from './sentences';
import type { MatchSettings } from './settings';
import type { TaggedWord } from './tagger';

/** Words of a document, at their place in it. */
export interface Quote extends TextSpan {
  text: string;
  /** What they were mapped to in the store. */
  id?: string;
}

/** Two anchors, in the order of the text, and words between them. */
export interface Candidate {
  document: number;
  sentence: number;
  first: Quote;
  between: Quote;
  second: Quote;
  /** The words between, normalised. */
  phrase: string;
  score: number;
}

const DROPPED_TAGS = new Set(['AUX', 'ADJ', 'ADV', 'DET']);

function phraseOf(words: TaggedWord[]): string {
  const kept = words.filter(({ tag }) => !DROPPED_TAGS.has(tag));
  return (kept.length > 0 ? kept : words).map(({ lemma }) => lemma).join(' ');
}

/** What tells one head or tail from another. An id is never taken for a name that is spelled the same. */
export const keyOf = ({ id, text }: Quote): string => JSON.stringify(id === undefined ? text : [id]);

/**
 * Searches between each two anchors, from either end, and keeps the paths that reach the threshold and whose words are
 * adjacent. Words that both searches find have the better of their two scores.
 */
export function matchSentence(graph: AttentionGraph, settings: MatchSettings): Candidate[] {
  const { document, sentence, offset, text, units, attention } = graph;
  const weight = (from: number, to: number): number =>
    attention[settings.transpose ? from * units.length + to : to * units.length + from];
  const isWord = (unit: number): boolean => units[unit].role === 'word';
  const placed = ({ start, end }: TextSpan): TextSpan => ({ start: offset + start, end: offset + end });
  const quote = (anchor: Anchor): Quote => ({ text: anchor.name, ...placed(anchor), id: anchor.id });
  const anchors = units.flatMap((unit, at) => (unit.role === 'anchor' ? [{ at, quoted: quote(unit) }] : []));

  return anchors.flatMap(({ at: left, quoted: first }, index) =>
    anchors.slice(index + 1).flatMap(({ at: right, quoted: second }) => {
      if (keyOf(first) === keyOf(second)) return [];
      const paths = [
        ...searchPaths(left, right, isWord, weight, settings),
        ...searchPaths(right, left, isWord, weight, settings),
      ];
      const found = new Map<string, Candidate>();
      for (const { words, score } of paths.sort((a, b) => b.score - a.score)) {
        const [low, high] = [Math.min(...words), Math.max(...words)];
        if (score < settings.threshold || high - low >= words.length || found.has(`${low} ${high}`)) continue;
        const span = { start: units[low].start, end: units[high].end };
        const between = { text: wordsAt(text, span), ...placed(span) };
        const phrase = phraseOf(units.slice(low, high + 1) as TaggedWord[]);
        found.set(`${low} ${high}`, { document, sentence, first, between, second, phrase, score });
      }
      return [...found.values()];
    }),
  );
}
