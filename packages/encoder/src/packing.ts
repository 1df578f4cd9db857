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

/** `indexes` says which text each span of the packer holds. */
export interface PackedBatch {
  packer: Packer;
  indexes: number[];
}

/** The texts that are still to be packed. */
class Waiting {
  count: number;
  private readonly byLength: number[][];

  constructor(
    private readonly texts: readonly Tokens[],
    maxLength: number,
  ) {
    this.count = texts.length;
    this.byLength = Array.from({ length: maxLength + 1 }, () => []);
    texts.forEach(({ ids }, index) => this.byLength[ids.length].push(index));
  }

  get longest(): number {
    return this.byLength.findLastIndex((indexes) => indexes.length > 0);
  }

  /** Gives each gap the longest text that fits it. The texts go on waiting until the batch is taken. */
  fill(shape: BatchShape, slots: number): PackedBatch {
    const packer = new Packer(shape);
    const indexes: number[] = [];
    for (let length = shape.length; length >= 0; length--) {
      const alike = this.byLength[length];
      for (let at = alike.length - 1; at >= 0 && indexes.length < slots && packer.add(this.texts[alike[at]]); at--)
        indexes.push(alike[at]);
    }
    return { packer, indexes };
  }

  take(batch: PackedBatch): PackedBatch {
    for (const { length } of batch.packer.spans) this.byLength[length].pop();
    this.count -= batch.indexes.length;
    return batch;
  }
}

/** Packs all the texts into few batches of exactly this shape, with at most `slots` texts in each. */
export function* packAll(texts: readonly Tokens[], shape: BatchShape, slots = Infinity): Generator<PackedBatch> {
  const waiting = new Waiting(texts, shape.length);
  while (waiting.count > 0) yield waiting.take(waiting.fill(shape, slots));
}

/** Few, since each new shape is traced. */
const ROW_LENGTHS = [32, 48, 64, 80, 96, 128, 160, 192, 256, 320, 384];
/** The row length at which attention would cost as much as all the rest, for encoders of MiniLM's to BERT's width. */
const ATTENTION_PARITY = 1200;
/** What a batch costs however small it is, in tokens: every weight is read, and in training its gradient written. */
const BATCH_OVERHEAD = 48;

const usedRows = ({ spans, shape }: Packer): number =>
  1 + Math.floor(spans.reduce((last, { start }) => Math.max(last, start), 0) / shape.length);

function costPerToken({ packer }: PackedBatch): number {
  const { length } = packer.shape;
  const cost = BATCH_OVERHEAD + usedRows(packer) * length * (1 + length / ATTENTION_PARITY);
  return cost / packer.spans.reduce((tokens, span) => tokens + span.length, 0);
}

/**
 * `packAll`, with the shape that wastes least for each batch: no empty row, and often shorter rows. No batch has longer
 * rows than `limit`, or more tokens. Read each batch's shape from its packer.
 */
export function* packTightly(texts: readonly Tokens[], limit: BatchShape, slots = Infinity): Generator<PackedBatch> {
  const waiting = new Waiting(texts, limit.length);
  while (waiting.count > 0) {
    const { longest } = waiting;
    const { packer } = [...ROW_LENGTHS.filter((length) => length >= longest && length < limit.length), limit.length]
      .map((length) => waiting.fill({ rows: Math.floor((limit.rows * limit.length) / length), length }, slots))
      .reduce((best, trial) => (costPerToken(trial) < costPerToken(best) ? trial : best));
    yield waiting.take(waiting.fill({ rows: usedRows(packer), length: packer.shape.length }, slots));
  }
}

/** Enough for full-speed matrix products, and few enough for a layer's values to stay in the processor's cache. */
const INFERENCE_TOKENS = 1024;

/** The largest batch of a pass that computes no gradient. */
export const inferenceShape = (length: number): BatchShape => ({ rows: Math.ceil(INFERENCE_TOKENS / length), length });

/** `base`, doubled until it holds `count`, so that shapes repeat. */
export const slotsFor = (count: number, base: number): number =>
  base * 2 ** Math.max(0, Math.ceil(Math.log2(count / base)));
