// Makes a sentence into an example: two random spans, shuffled parts, hidden pieces, and a view of each side.
import type { Random, TextSpan } from 'keplm/core';
import { partsAround } from 'keplm/tasks';

/** The pieces of each word, and the special tokens around them. */
export interface Sentence {
  before: number[];
  words: number[][];
  after: number[];
}

export const SIDES = { spans: 0, context: 1 };

/** A piece to be told from the first piece of its word, which is token `first`. The word's second piece has rank 1. */
export interface LaterPiece {
  first: number;
  rank: number;
  id: number;
}

/** A sentence with only its two spans showing, or only the rest. It has the targets that lie in what it shows. */
export interface View {
  side: number;
  ids: number[];
  /** The token that starts each word. */
  firsts: number[];
  /** In words: left, first, middle, second and right. */
  parts: TextSpan[];
  /** `order` is an index into `ORDERS`. */
  shuffles: { part: number; order: number }[];
  pieces: LaterPiece[];
}

/** Of a part's first word, its inner words and its last word. */
export const ORDERS = ['012', '021', '102', '120', '201', '210'];
/** A word's pieces past this many stay as they are. */
export const RANKS = 150;
const LENGTH = { most: 10, decay: 0.8 };
const DRAWS = 1000;
const SHUFFLED = { parts: 2, leastWords: 3 };
const HIDDEN = { share: 0.15, most: 20 };

/** In text order. A length is geometric, cut off at the most. */
export function drawSpans(words: number, random: Random): [TextSpan, TextSpan] | undefined {
  const draw = (): TextSpan => {
    const tail = 1 - random.next() * (1 - LENGTH.decay ** LENGTH.most);
    const start = random.below(words);
    return { start, end: start + 1 + Math.floor(Math.log(tail) / Math.log(LENGTH.decay)) };
  };
  for (let tries = 0; words > 1 && tries < DRAWS; tries++) {
    const [first, second] = [draw(), draw()].sort((a, b) => a.start - b.start);
    if (first.end <= second.start && second.end <= words) return [first, second];
  }
  return undefined;
}

export function reordered<Word>(words: readonly Word[], order: number): Word[] {
  const blocks = [words.slice(0, 1), words.slice(1, -1), words.slice(-1)];
  return [...ORDERS[order]].flatMap((block) => blocks[+block]);
}

/** The words whose later pieces are hidden. */
function drawHidden(words: readonly number[][], random: Random): Set<number> {
  const hidden = new Set<number>();
  let wanted = Math.min(HIDDEN.most, Math.ceil(HIDDEN.share * words.flat().length));
  for (const word of random.permutation(words.length)) {
    if (wanted <= 0 || words[word].length === 1) continue;
    hidden.add(word);
    wanted -= words[word].length - 1;
  }
  return hidden;
}

/** One view for each side, or none where the sentence has no room for two spans. */
export function drawViews({ before, words: inOrder, after }: Sentence, maskId: number, random: Random): View[] {
  const spans = drawSpans(inOrder.length, random);
  if (!spans) return [];
  const parts = partsAround(...spans, inOrder.length);
  const shuffles = [...random.permutation(parts.length)]
    .filter((part) => parts[part].end - parts[part].start >= SHUFFLED.leastWords)
    .slice(0, SHUFFLED.parts)
    .map((part) => ({ part, order: random.below(ORDERS.length) }));
  const words = [...inOrder];
  for (const { part, order } of shuffles) {
    const { start, end } = parts[part];
    words.splice(start, end - start, ...reordered(words.slice(start, end), order));
  }
  const hidden = drawHidden(words, random);
  const sideOf = (part: number): number => (part % 2 === 1 ? SIDES.spans : SIDES.context);

  return Object.values(SIDES).map((side) => {
    const own = shuffles.filter(({ part }) => sideOf(part) === side);
    const view: View = { side, ids: [...before], firsts: [], parts, shuffles: own, pieces: [] };
    words.forEach((pieces, word) => {
      const first = view.ids.length;
      const shows = sideOf(parts.findIndex(({ end }) => word < end)) === side;
      view.firsts.push(first);
      pieces.forEach((id, rank) => {
        const isTarget = shows && hidden.has(word) && rank > 0 && rank < RANKS;
        if (isTarget) view.pieces.push({ first, rank, id });
        view.ids.push(shows && !isTarget ? id : maskId);
      });
    });
    view.ids.push(...after);
    return view;
  });
}
