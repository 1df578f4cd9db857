import { withRoom } from '../string-table';
import { EDGE, type UnitText } from './units';

/** The text, and three arrays as long. */
export const BYTES_PER_UNIT = 16;

/** A gram's cells: where its occurrences begin in `places`, their count, and itself less its last and its first unit. */
const [FIRST, COUNT, PREFIX, SUFFIX, CELLS] = [0, 1, 2, 3, 4];
const EMPTY = 0;

/**
 * The n-grams that occur at least `minCount` times, found one length at a time. Only a frequent gram can begin a longer
 * one, so its occurrences are sorted by their next unit in place, and no rare gram is ever stored.
 */
export class FrequentGrams {
  /** The grams of the present length are numbered from `first` up to `end`. */
  length = 0;
  first = EMPTY;
  end = EMPTY + 1;
  private cells: Int32Array;
  private readonly units: Int32Array;
  /** Places in the text, those of each gram together. */
  private readonly places: Int32Array;
  private readonly spare: Int32Array;
  /** By place: the gram of the present length that starts there, where that is a frequent one. */
  private readonly gramAt: Int32Array;
  /** By unit, and all 0 between uses. `tallied` lists the units that are not. */
  private readonly tallies: Int32Array;
  private readonly tallied: Int32Array;

  constructor(
    text: UnitText,
    private readonly minCount: number,
  ) {
    const { units, count, alphabet } = text;
    this.units = units;
    this.cells = Int32Array.of(0, count, EMPTY, EMPTY);
    [this.places, this.spare] = [new Int32Array(count), new Int32Array(count)];
    [this.tallies, this.tallied] = [new Int32Array(alphabet), new Int32Array(alphabet)];
    this.gramAt = new Int32Array(units.length);
    for (let place = 0, at = 0; place < units.length; place++) if (units[place] !== EDGE) this.places[at++] = place;
  }

  countOf(gram: number): number {
    return this.cells[gram * CELLS + COUNT];
  }

  /** One place in the text where the gram starts. */
  placeOf(gram: number): number {
    return this.places[this.cells[gram * CELLS + FIRST]];
  }

  /** Goes on to the grams that are one unit longer. */
  lengthen(): void {
    const { cells, first, end, places, gramAt } = this;
    for (let gram = first; gram < end; gram++) this.divide(gram, cells[gram * CELLS + FIRST], this.countOf(gram));
    for (let gram = end; gram < this.end; gram++) this.cells[gram * CELLS + SUFFIX] = gramAt[this.placeOf(gram) + 1];
    for (let gram = end; gram < this.end; gram++) {
      const from = this.cells[gram * CELLS + FIRST];
      for (let at = from, to = from + this.countOf(gram); at < to; at++) gramAt[places[at]] = gram;
    }
    this.first = end;
    this.length++;
  }

  /** In bits, at the split where the gram's two parts are least tied to each other. */
  mutualInformation(gram: number): number {
    const shortened = (cell: number, by: number): number => {
      let part = gram;
      while (by-- > 0) part = this.cells[part * CELLS + cell];
      return this.countOf(part);
    };
    let largest = 0;
    for (let split = 1; split < this.length; split++)
      largest = Math.max(largest, shortened(PREFIX, this.length - split) * shortened(SUFFIX, split));
    return Math.log2((this.countOf(gram) * this.countOf(EMPTY)) / largest);
  }

  /** In bits, of the units at this offset from the gram's start. Each edge is a neighbour that is seen once. */
  entropy(gram: number, offset: number): number {
    const count = this.countOf(gram);
    let sum = 0;
    for (let at = this.tally(this.cells[gram * CELLS + FIRST], count, offset) - 1; at >= 0; at--) {
      const times = this.tallies[this.tallied[at]];
      if (times > 1) sum += times * Math.log2(times);
      this.tallies[this.tallied[at]] = 0;
    }
    return Math.max(0, Math.log2(count) - sum / count);
  }

  /** Counts the units at this offset from each of the places, and returns how many of them differ. */
  private tally(from: number, count: number, offset: number): number {
    const { units, places, tallies, tallied } = this;
    let distinct = 0;
    for (let at = from; at < from + count; at++) {
      const unit = units[places[at] + offset];
      if (unit !== EDGE && tallies[unit]++ === 0) tallied[distinct++] = unit;
    }
    return distinct;
  }

  /** Adds the gram's frequent continuations, which share out its stretch of `places`. */
  private divide(gram: number, from: number, count: number): void {
    const { units, places, spare, tallies, tallied, length } = this;
    const distinct = this.tally(from, count, length);
    // From here on, a unit's tally is one more than where its next occurrence goes, or 0 if it is rare.
    for (let at = 0, free = from; at < distinct; at++) {
      const times = tallies[tallied[at]];
      tallies[tallied[at]] = times < this.minCount ? 0 : free + 1;
      if (times < this.minCount) continue;
      const cell = this.end++ * CELLS;
      this.cells = withRoom(this.cells, cell + CELLS);
      this.cells[cell + FIRST] = free;
      this.cells[cell + COUNT] = times;
      this.cells[cell + PREFIX] = gram;
      free += times;
    }
    for (let at = 0; at < count; at++) spare[at] = places[from + at];
    for (let at = 0; at < count; at++) {
      const unit = units[spare[at] + length];
      if (tallies[unit] > 0) places[tallies[unit]++ - 1] = spare[at];
    }
    for (let at = 0; at < distinct; at++) tallies[tallied[at]] = 0;
  }
}
