// The index lists from which a span encoder convolves and pools any number of spans at once.
import type { TextSpan } from 'keplm/core';
import { hostTensor, type HostTensor } from 'keplm/engine';

/** Words in the widest convolution. */
export const WINDOW = 4;
/** Windows in a run. Spans are pooled by runs, which they share, so that a long span costs little more than a short one. */
const RUN = 16;
/** For each slot of a span. */
const SLOTS = { windows: 8, runs: 2 };
const FEWEST_SPANS = 16;

/** Words from `start` up to `end`. `states` gives the row of each word of the sentence, and its spans share the array. */
export interface WordSpan extends TextSpan {
  states: readonly number[];
}

/** In each list, 0 stands for nothing: a zero vector, the window of no words, and the run of that window alone. */
export interface SpanLayout {
  /** [windows, WINDOW]: one more than the row of each word's state. */
  windows: HostTensor<Int32Array>;
  /** [runs, RUN]: windows. */
  runs: HostTensor<Int32Array>;
  /** [slots, any]: runs, with at least one 0. */
  spans: HostTensor<Int32Array>;
}

/** Distinct lists of numbers, after a first one that is empty. */
class Lists {
  readonly all: number[][] = [[]];
  private readonly places = new Map<string, number>();

  placeOf(key: string, make: () => number[]): number {
    if (!this.places.has(key)) this.places.set(key, this.all.push(make()) - 1);
    return this.places.get(key)!;
  }
}

/** [rows, width], with 0 wherever the lists end. */
export function paddedLists(lists: readonly (readonly number[])[], rows: number, width = 1): HostTensor<Int32Array> {
  const data = new Int32Array(rows * width);
  lists.forEach((list, row) => data.set(list, row * width));
  return hostTensor(data, [rows, width]);
}

/** To a power of two, or one and a half times one, so that there are few shapes. */
function roundedUp(count: number): number {
  const step = 2 ** (Math.floor(Math.log2(count)) - 1);
  return step * Math.ceil(count / step);
}

/** No span has over `longest` words. There are at least `least` slots. */
export function layOutSpans(spans: readonly WordSpan[], longest: number, least = 0): SpanLayout {
  const [windows, runs] = [new Lists(), new Lists()];

  /** A window is known by its last place, which may lie past the span's end. */
  function windowAt({ states, start, end }: WordSpan, last: number): number {
    const words = Array.from({ length: WINDOW }, (_, at) => last - WINDOW + 1 + at);
    const rows = words.map((word) => (word >= start && word < end ? 1 + states[word] : 0));
    return windows.placeOf(rows.join(), () => rows);
  }

  function runsOf(span: WordSpan): number[] {
    const { states, start, end } = span;
    const found: number[] = [];
    for (let block = start - (start % RUN); start < end && block < end + WINDOW - 1; block += RUN) {
      const [first, stop] = [Math.max(start, block), Math.min(end + WINDOW - 1, block + RUN)];
      const key = [states[0], block, Math.max(start, block - WINDOW), Math.min(end, block + RUN)].join();
      found.push(runs.placeOf(key, () => Array.from({ length: stop - first }, (_, at) => windowAt(span, first + at))));
    }
    return found;
  }

  const members = spans.map(runsOf);
  const needed = Math.max(spans.length, windows.all.length / SLOTS.windows, runs.all.length / SLOTS.runs);
  const slots = roundedUp(Math.max(FEWEST_SPANS, least, needed));
  return {
    windows: paddedLists(windows.all, SLOTS.windows * slots, WINDOW),
    runs: paddedLists(runs.all, SLOTS.runs * slots, RUN),
    spans: paddedLists(members, slots, Math.ceil((longest + WINDOW - 1) / RUN) + 1),
  };
}

/** The five parts of a sentence of `length` words: left, first, middle, second and right. */
export function partsAround(first: TextSpan, second: TextSpan, length: number): TextSpan[] {
  const bounds = [0, first.start, first.end, second.start, second.end, length];
  return bounds.slice(1).map((end, at) => ({ start: bounds[at], end }));
}
