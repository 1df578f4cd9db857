import { KgError, type TextSpan } from 'keplm/core';
import type { Tokenizer } from 'keplm/encoder';

/** A token of a text, and where it lies there. */
export interface Piece extends TextSpan {
  id: number;
}

export interface SplitText {
  text: string;
  pieces: Piece[];
}

/** What plain BERT would be given of an example: one text or two, within the length, with the special tokens. */
export interface Frame {
  ids: number[];
  segmentIds: number[];
  /** Whole, even where the frame shows a part. */
  texts: string[];
  /** Where each token lies in which of the texts. Absent for special tokens and markers. */
  sources: (FrameSource | undefined)[];
  /** The tokens whose states the head wants. */
  read: number[];
  /** Stretches of tokens for each of which it wants one state. A marked span includes its markers. */
  spans: TextSpan[];
  /** Whether some of a text is in no frame. */
  cut: boolean;
}

export interface FrameSource extends TextSpan {
  text: number;
}

/** Pieces from `start` to `end`. Each piece is the `own` of one window: that which shows the most around it. */
export interface Window extends TextSpan {
  own: TextSpan;
}

/** The special tokens before, between and after the texts, and the segment of each of the five parts. */
interface Template {
  before: number[];
  between: number[];
  after: number[];
  segments: number[];
}

const UNCUT = 2 ** 30;
/** The share of a window that the next one repeats. */
const OVERLAP = 1 / 3;
/** In a marker, which is a piece of no text. */
const NOWHERE = -1;

/** Covers `count` pieces with overlapping windows of at most `size`. */
function windowsOver(count: number, size: number): Window[] {
  const stride = Math.max(1, Math.floor(size * (1 - OVERLAP)));
  const total = 1 + Math.max(0, Math.ceil((count - size) / stride));
  const startOf = (index: number): number => Math.max(0, Math.min(index * stride, count - size));
  const border = (index: number): number =>
    index === 0 ? 0 : index === total ? count : Math.floor((startOf(index - 1) + size + startOf(index)) / 2);
  return Array.from({ length: total }, (_, index) => ({
    start: startOf(index),
    end: Math.min(count, startOf(index) + size),
    own: { start: border(index), end: border(index + 1) },
  }));
}

/** The pieces that overlap a stretch of their text. */
export function piecesIn(pieces: readonly TextSpan[], { start, end }: TextSpan): TextSpan {
  const first = pieces.findLastIndex((piece) => piece.end <= start) + 1;
  return { start: first, end: Math.max(first, pieces.findLastIndex((piece) => piece.start < end) + 1) };
}

/** Tokenizes texts, and fits them into frames by cutting, marking or windowing. */
export class Framer {
  private constructor(
    readonly tokenizer: Tokenizer,
    private readonly maxLength: number,
    private readonly template: Template,
    private readonly markerIds: readonly number[],
  ) {}

  static async create(tokenizer: Tokenizer, maxLength: number, markerIds?: readonly number[]): Promise<Framer> {
    const [single, ...marked] = await tokenizer.align(['a', 'a @', 'a #'], UNCUT);
    const [{ ids, segmentIds = [] }] = await tokenizer.encode([['a', 'a']], UNCUT);
    const lastOf = ({ words }: typeof single): number => words.findLastIndex((word) => word !== null);
    const [start, end] = [single.words.findIndex((word) => word !== null), lastOf(single) + 1];
    const closing = ids.length - (single.ids.length - end);
    const second = closing - (end - start);
    const template = {
      before: ids.slice(0, start),
      between: ids.slice(end, second),
      after: ids.slice(closing),
      segments: [0, start, end, second, closing].map((at) => segmentIds[at] ?? 0),
    };
    return new Framer(tokenizer, maxLength, template, markerIds ?? marked.map((tokens) => tokens.ids[lastOf(tokens)]));
  }

  /** Whole texts, with no special tokens. A repeated text is tokenized once. */
  async split(texts: readonly string[]): Promise<SplitText[]> {
    const distinct = [...new Set(texts)];
    const aligned = await this.tokenizer.align(distinct, UNCUT);
    const { before, after } = this.template;
    const byText = new Map(
      aligned.map(({ ids, offsets }, at): [string, SplitText] => {
        const pieces = offsets.map(([start, end], token) => ({ id: ids[token], start, end }));
        return [distinct[at], { text: distinct[at], pieces: pieces.slice(before.length, ids.length - after.length) }];
      }),
    );
    return texts.map((text) => byText.get(text)!);
  }

  /** How many pieces a frame of this many texts holds. It is an error if that is under `least`. */
  room(texts: number, least = texts): number {
    const { before, between, after } = this.template;
    const room = this.maxLength - before.length - after.length - (texts - 1) * between.length;
    if (room >= least) return room;
    const remedy = `Give ${this.maxLength + least - room} or more`;
    throw new KgError('KG_USAGE', `--max-length ${this.maxLength} leaves this task no room for text`, remedy);
  }

  /** One text or two as they are, which must fit. `firsts` says where each one's pieces begin. */
  join(parts: readonly SplitText[]): { frame: Frame; firsts: number[] } {
    const { before, between, after, segments } = this.template;
    const texts = parts.map(({ text }) => text);
    const frame: Frame = { ids: [], segmentIds: [], texts, sources: [], read: [], spans: [], cut: false };
    const add = (id: number, part: number, source?: FrameSource): void => {
      frame.ids.push(id);
      frame.segmentIds.push(segments[part]);
      frame.sources.push(source);
    };
    const firsts = parts.map(({ pieces }, text) => {
      for (const id of text === 0 ? before : between) add(id, 2 * text);
      const first = frame.ids.length;
      for (const { id, start, end } of pieces)
        add(id, 2 * text + 1, end === NOWHERE ? undefined : { text, start, end });
      return first;
    });
    for (const id of after) add(id, 2 * parts.length);
    return { frame, firsts };
  }

  /** One text or two, read at the first token. What does not fit goes from the end of the longer. */
  whole(parts: readonly SplitText[]): Frame {
    const room = this.room(parts.length);
    const [first, second = 0] = parts.map(({ pieces }) => pieces.length);
    const kept = Math.min(first, Math.max(room - second, Math.ceil(room / 2)));
    const shown = parts.map(({ text, pieces }, at) => ({
      text,
      pieces: pieces.slice(0, at === 0 ? kept : room - kept),
    }));
    return { ...this.join(shown).frame, read: [0], cut: first + second > room };
  }

  /** A text with markers around one or two stretches of it, which may nest. What does not fit goes far from them. */
  marked({ text, pieces }: SplitText, marks: readonly TextSpan[]): Frame {
    const spans = marks.map((mark) => piecesIn(pieces, mark));
    const room = this.room(1, 3 * marks.length) - 2 * marks.length;
    // Within a span, its first pieces come first.
    const distance = (at: number): number =>
      Math.min(
        ...spans.map(({ start, end }) => (at < start ? start - at : at < end ? -1 / (1 + at - start) : at + 1 - end)),
      );
    const distances = pieces.map((_, at) => distance(at));
    const kept = new Set([...pieces.keys()].sort((a, b) => distances[a] - distances[b]).slice(0, room));
    const shown: Piece[] = [];
    const placed = marks.map(() => ({ start: 0, end: 0 }));
    const marker = (mark: number): number => shown.push({ id: this.markerIds[mark], start: NOWHERE, end: NOWHERE });
    for (let at = 0; at <= pieces.length; at++) {
      spans.forEach(({ start, end }, mark) => end === at && start < at && (placed[mark].end = marker(mark)));
      spans.forEach(({ start, end }, mark) => {
        if (start === at) placed[mark].start = marker(mark) - 1;
        if (start === at && end === at) placed[mark].end = marker(mark);
      });
      if (kept.has(at)) shown.push(pieces[at]);
    }
    const { frame, firsts } = this.join([{ text, pieces: shown }]);
    const inFrame = placed.map(({ start, end }) => ({ start: firsts[0] + start, end: firsts[0] + end }));
    return { ...frame, spans: inFrame, cut: pieces.length > room };
  }

  /**
   * All of a text in overlapping frames, each after the `query` if there is one, which may take half the room.
   * Piece `at` of the text is token `at + shift` of a frame.
   */
  windows({ text, pieces }: SplitText, query?: SplitText): { frame: Frame; window: Window; shift: number }[] {
    const room = this.room(query ? 2 : 1);
    const lead = query ? [{ text: query.text, pieces: query.pieces.slice(0, Math.floor(room / 2)) }] : [];
    const taken = lead[0]?.pieces.length ?? 0;
    return windowsOver(pieces.length, room - taken).map((window) => {
      const { frame, firsts } = this.join([...lead, { text, pieces: pieces.slice(window.start, window.end) }]);
      frame.cut = taken < (query?.pieces.length ?? 0);
      return { frame, window, shift: firsts.at(-1)! - window.start };
    });
  }
}
