// Divides a step's items among passes. Unlike the encoder's own packing, it keeps an item's sequences together, and
// gives each shape a fixed number of slots for the head.
import type { BatchShape } from 'keplm/encoder';
import type { Slots } from './task';

/** What an item takes up in a pass. */
export interface Load {
  lengths: number[];
  tokens: number;
  slots: Slots;
}

export interface PlannedPass<Of> {
  shape: BatchShape;
  slots: Slots;
  /** In the order in which a `Packer` must be given them. */
  items: Of[];
}

const SLOT_KINDS = ['items', 'reads', 'rows'] as const;
/** Few, since each new shape is traced. */
const ROW_LENGTHS = [48, 64, 80, 96, 128, 160, 192, 256, 320, 384, 448, 512];
/** The row length at which attention would cost as much as all the rest. */
const ATTENTION_PARITY = 1200;
/** What a pass costs however small it is, in tokens: every weight is read, and in training its gradient written. */
const PASS_OVERHEAD = 48;

const most = (loads: readonly Load[], of: (load: Load) => number): number =>
  loads.reduce((largest, load) => Math.max(largest, of(load)), 0);
const total = (loads: readonly Load[], of: (load: Load) => number): number =>
  loads.reduce((sum, load) => sum + of(load), 0);

/** Puts each length in the first row with room, as a `Packer` does. The room then left in each row, if all fit. */
function fitRows(room: readonly number[], lengths: readonly number[]): number[] | undefined {
  let left: number[] | undefined;
  for (const length of lengths) {
    const row = (left ?? room).findIndex((free) => free >= length);
    if (row < 0) return undefined;
    (left ??= [...room])[row] -= length;
  }
  return left;
}

const usedRows = (room: readonly number[], length: number): number => room.findLastIndex((free) => free < length) + 1;

function rowsFor({ lengths }: Load, length: number): number {
  return usedRows(fitRows(new Array<number>(lengths.length).fill(length), lengths)!, length);
}

function costPerToken({ shape: { rows, length }, items }: PlannedPass<Load>): number {
  return (PASS_OVERHEAD + rows * length * (1 + length / ATTENTION_PARITY)) / total(items, ({ tokens }) => tokens);
}

/** Plans passes for items of one data set. A pass has at most `batchTokens` tokens, unless one item needs more. */
export class PassPlanner {
  /** For stating the memory need. */
  readonly largest: BatchShape;
  private readonly lengths: number[];
  /** Slots a token, on average and in the densest item, and the most that an item takes. */
  private readonly needs: Record<'usual' | 'densest' | 'largest', number>[];

  constructor(
    loads: readonly Load[],
    private readonly batchTokens: number,
  ) {
    const longest = most(loads, ({ lengths }) => Math.max(1, ...lengths));
    const length = ROW_LENGTHS.find((each) => each >= longest) ?? longest;
    this.lengths = [...ROW_LENGTHS.filter((each) => each < length), length];
    const rows = Math.max(
      Math.floor(batchTokens / length),
      most(loads, (load) => rowsFor(load, length)),
    );
    this.largest = { rows, length };
    const tokens = total(loads, (load) => load.tokens);
    this.needs = SLOT_KINDS.map((kind) => ({
      usual: total(loads, ({ slots }) => slots[kind]) / tokens,
      densest: most(loads, ({ slots, tokens }) => slots[kind] / tokens),
      largest: most(loads, ({ slots }) => slots[kind]),
    }));
  }

  get mostSlots(): Slots {
    return this.slotsFor(this.largest.rows * this.largest.length);
  }

  /** The longest items go first, in the row length that wastes least, and shorter ones fill the gaps. */
  plan<Of extends Load>(items: readonly Of[]): PlannedPass<Of>[] {
    const passes: PlannedPass<Of>[] = [];
    let waiting = items.toSorted((a, b) => b.tokens - a.tokens);
    while (waiting.length > 0) {
      const longest = Math.max(...waiting[0].lengths);
      const pass = this.lengths
        .filter((length) => length >= longest)
        .map((length) => this.fill(length, waiting))
        .reduce((best, trial) => (costPerToken(trial) < costPerToken(best) ? trial : best));
      passes.push(pass);
      const taken = new Set(pass.items);
      waiting = waiting.filter((item) => !taken.has(item));
    }
    return passes;
  }

  /** Enough for most mixes of items, and for any one item that fits the rows. */
  private slotsFor(tokens: number): Slots {
    const [items, reads, rows] = this.needs.map(({ usual, densest, largest }) => {
      const likely = 1.1 * usual * tokens + 3 * Math.sqrt(usual * tokens);
      return Math.max(1, Math.ceil(Math.min(densest * tokens, Math.max(largest, likely))));
    });
    return { items, reads, rows };
  }

  /** Takes the first item and as many of the rest as fit, then drops the rows that are not needed. */
  private fill<Of extends Load>(length: number, waiting: readonly Of[]): PlannedPass<Of> {
    const mostRows = Math.max(Math.floor(this.batchTokens / length), rowsFor(waiting[0], length));
    const limits = this.slotsFor(mostRows * length);
    const used: Slots = { items: 0, reads: 0, rows: 0 };
    let room = new Array<number>(mostRows).fill(length);
    const items = waiting.filter(({ lengths, slots }) => {
      const left = SLOT_KINDS.every((kind) => used[kind] + slots[kind] <= limits[kind]) && fitRows(room, lengths);
      if (!left) return false;
      room = left;
      for (const kind of SLOT_KINDS) used[kind] += slots[kind];
      return true;
    });
    for (let rows = usedRows(room, length); ; rows++) {
      const slots = this.slotsFor(rows * length);
      if (SLOT_KINDS.every((kind) => used[kind] <= slots[kind])) return { shape: { rows, length }, slots, items };
    }
  }
}
