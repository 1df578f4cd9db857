import { CELLS, FLAGS, HIGH, LOW, STARTS_LINE, type Tokens, mixHigh, mixLow } from './tokens';

/** Longer ones are sentences that a source has put in a name's place. */
export const MAX_PHRASE_TOKENS = 32;
export const NONE = -1;

/** The cells of a row: the phrase's hash, the caller's value, and the phrase's next row. */
const [ROW_LOW, ROW_HIGH, VALUE, NEXT, ROW_CELLS] = [0, 1, 2, 3, 4];
const BLOCK_BITS = 16;
const [IS_PHRASE, IS_PREFIX] = [1, 2];

/**
 * Phrases, each with a list of values. Only 64 bits of hash are kept of a phrase, so a row takes 16 bytes however
 * long it is, and matching costs one step a token where a trie takes one a character.
 */
export class PhraseIndex {
  rowCount = 0;
  /** [2^BLOCK_BITS, ROW_CELLS] each, so that growing copies nothing. */
  private readonly blocks: Int32Array[] = [];
  /** The first row of each phrase, plus one, by linear probing. */
  private slots = new Int32Array(2);
  /** Two bits by hash: a phrase, or the start of one, may have it. Most tokens of a text get no further than this. */
  private readonly filter: Int32Array;
  private readonly filterShift: number;

  /** `expected`, a rough count of the rows, affects only speed. */
  constructor(expected: number) {
    const bits = Math.min(29, Math.max(12, Math.ceil(Math.log2(16 * expected))));
    [this.filter, this.filterShift] = [new Int32Array(2 ** (bits - 4)), 32 - bits];
  }

  /** Adds a row for the first `count` tokens, unless one from row `since` on has the same phrase and value. */
  add({ cells }: Tokens, count: number, value: number, since = this.rowCount): number {
    if (count === 0 || count > MAX_PHRASE_TOKENS) return NONE;
    let low = 0;
    let high = 0;
    for (let at = 0; at < count * CELLS; at += CELLS) {
      if (at > 0) this.mark(high, IS_PREFIX);
      low = mixLow(low, cells[at + LOW]);
      high = mixHigh(high, cells[at + HIGH]);
    }
    for (let row = since; row < this.rowCount; row++) {
      if (this.cell(row, ROW_LOW) === low && this.cell(row, ROW_HIGH) === high && this.value(row) === value)
        return NONE;
    }
    const at = this.offsetOf(this.rowCount);
    if (at === 0) this.blocks.push(new Int32Array(ROW_CELLS << BLOCK_BITS));
    const block = this.blocks[this.blocks.length - 1];
    block[at + ROW_LOW] = low;
    block[at + ROW_HIGH] = high;
    block[at + VALUE] = value;
    block[at + NEXT] = NONE;
    return this.rowCount++;
  }

  /** Makes the rows findable. A phrase keeps its `most` heaviest, in that order. */
  finish(weightOf: (row: number) => number = () => 0, most = Infinity): this {
    const slots = (this.slots = new Int32Array(2 ** Math.ceil(Math.log2(1.5 * this.rowCount + 2))));
    for (let row = 0; row < this.rowCount; row++) {
      this.mark(this.cell(row, ROW_HIGH), IS_PHRASE);
      const slot = this.slotOf(this.cell(row, ROW_LOW), this.cell(row, ROW_HIGH));
      let [before, after, place] = [NONE, slots[slot] - 1, 0];
      const weight = after === NONE ? 0 : weightOf(row);
      for (; after !== NONE && place < most && weightOf(after) >= weight; place++) {
        before = after;
        after = this.next(after);
      }
      if (place === most) continue;
      this.setNext(row, after);
      if (before === NONE) slots[slot] = row + 1;
      else this.setNext(before, row);
      let last = row;
      while (++place < most && last !== NONE) last = this.next(last);
      if (last !== NONE) this.setNext(last, NONE);
    }
    return this;
  }

  /**
   * Finds the phrases that start at token `first`, shortest first. Writes to `found` the first row of each and the
   * token after it, and returns how many cells that took.
   */
  phrasesAt({ cells, count }: Tokens, first: number, found: Int32Array): number {
    const end = Math.min(count, first + MAX_PHRASE_TOKENS);
    let low = 0;
    let high = 0;
    let used = 0;
    for (let token = first; token < end; token++) {
      const at = token * CELLS;
      if (token > first && cells[at + FLAGS] & STARTS_LINE) break;
      low = mixLow(low, cells[at + LOW]);
      high = mixHigh(high, cells[at + HIGH]);
      const place = high >>> this.filterShift;
      const marks = this.filter[place >>> 4] >>> (2 * (place & 15));
      const row = marks & IS_PHRASE ? this.slots[this.slotOf(low, high)] - 1 : NONE;
      if (row !== NONE) {
        found[used++] = row;
        found[used++] = token + 1;
      }
      if (!(marks & IS_PREFIX)) break;
    }
    return used;
  }

  /** The first row of the phrase that is exactly these tokens. */
  find(tokens: Tokens): number {
    const found = new Int32Array(2 * MAX_PHRASE_TOKENS);
    const used = this.phrasesAt(tokens, 0, found);
    return used > 0 && found[used - 1] === tokens.count ? found[used - 2] : NONE;
  }

  value(row: number): number {
    return this.cell(row, VALUE);
  }

  next(row: number): number {
    return this.cell(row, NEXT);
  }

  private offsetOf(row: number): number {
    return (row & ((1 << BLOCK_BITS) - 1)) * ROW_CELLS;
  }

  private cell(row: number, cell: number): number {
    return this.blocks[row >>> BLOCK_BITS][this.offsetOf(row) + cell];
  }

  private setNext(row: number, next: number): void {
    this.blocks[row >>> BLOCK_BITS][this.offsetOf(row) + NEXT] = next;
  }

  private mark(high: number, flag: number): void {
    const place = high >>> this.filterShift;
    this.filter[place >>> 4] |= flag << (2 * (place & 15));
  }

  private slotOf(low: number, high: number): number {
    const { slots } = this;
    for (let slot = (low ^ (low >>> 16)) & (slots.length - 1); ; slot = (slot + 1) & (slots.length - 1)) {
      const row = slots[slot] - 1;
      if (row === NONE || (this.cell(row, ROW_LOW) === low && this.cell(row, ROW_HIGH) === high)) return slot;
    }
  }
}
