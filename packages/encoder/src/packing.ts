import { hostTensor } from 'keplm/engine';
import type { EncoderInputs } from './bert';
import type { Tokens } from './tokenizer';

export interface BatchShape {
  rows: number;
  length: number;
}

/** Where a text lies in a batch whose rows are laid end to end. */
export interface Span {
  start: number;
  length: number;
}

/** Fills a batch of a fixed shape with texts, several to a row. Each sees only itself, and has its own positions. */
export class Packer {
  readonly spans: Span[] = [];
  readonly texts: Tokens[] = [];
  private readonly used: number[];

  constructor(readonly shape: BatchShape) {
    this.used = new Array<number>(shape.rows).fill(0);
  }

  /** Puts the text in the first row with room for it. False if there is none. */
  add(text: Tokens): boolean {
    const { length } = text.ids;
    const row = this.used.findIndex((used) => used + length <= this.shape.length);
    if (row < 0) return false;
    this.spans.push({ start: row * this.shape.length + this.used[row], length });
    this.texts.push(text);
    this.used[row] += length;
    return true;
  }

  inputs(): EncoderInputs {
    const { rows, length: width } = this.shape;
    const [tokenIds, positionIds, segmentIds] = [0, 1, 2].map(() =>
      hostTensor(new Int32Array(rows * width), [rows, width]),
    );
    const mask = hostTensor(new Float32Array(rows * width * width), [rows, width, width]);
    this.spans.forEach(({ start, length }, index) => {
      tokenIds.data.set(this.texts[index].ids, start);
      segmentIds.data.set(this.texts[index].segmentIds ?? [], start);
      for (let position = 0; position < length; position++) {
        positionIds.data[start + position] = position;
        const visible = (start + position) * width + (start % width);
        mask.data.fill(1, visible, visible + length);
      }
    });
    return { tokenIds, positionIds, segmentIds, mask };
  }
}

/**
 * Packs all the texts into few batches of at most `slots` texts, by giving each gap the longest text that fits it.
 * `indexes` says which text each span of the packer holds.
 */
export function* packAll(
  texts: readonly Tokens[],
  shape: BatchShape,
  slots = Infinity,
): Generator<{ packer: Packer; indexes: number[] }> {
  const byLength = Array.from({ length: shape.length + 1 }, (): number[] => []);
  texts.forEach(({ ids }, index) => byLength[ids.length].push(index));
  for (let left = texts.length; left > 0;) {
    const packer = new Packer(shape);
    const indexes: number[] = [];
    for (let length = shape.length; length >= 0; length--) {
      const waiting = byLength[length];
      while (waiting.length > 0 && indexes.length < slots && packer.add(texts[waiting.at(-1)!]))
        indexes.push(waiting.pop()!);
    }
    left -= indexes.length;
    yield { packer, indexes };
  }
}
