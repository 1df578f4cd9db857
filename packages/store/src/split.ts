import {
  KgError,
  Random,
  SPLITS,
  type GraphStore,
  type HeldOutSplit,
  type IndexedGraph,
  type JobControl,
  type Split,
  type SplitRecord,
} from 'keplm/core';
import { groupRows } from './adjacency';
import { allFacts, countUses, PairIndex } from './pair-index';

const DEFAULT_SHARE = 0.05;
const DEFAULT_MOST = 10_000;
const HELD_OUT = ['valid', 'test'] as const;
const TRAIN = SPLITS.indexOf('train');

export interface SplitOptions extends Partial<SplitRecord>, JobControl {
  /** Below 1, a share of the facts; otherwise a number of them. Default 5%, up to 10,000. */
  valid?: number;
  test?: number;
  /** Pool the present splits and divide them anew. Without it, a store that has held-out facts is refused. */
  replace?: boolean;
}

export interface SplitResult extends SplitRecord {
  triples: Record<Split, number>;
  /** Entities of each split that occur in no training triple. */
  unseenEntities: Record<HeldOutSplit, number>;
}

/** Moves groups of facts out of training, but never the last that an entity or a relation has there. */
class Division {
  /** By row: an index into SPLITS. */
  readonly splitOf: Uint8Array;
  readonly sizes: Record<Split, number>;
  private readonly uses: ReturnType<typeof countUses>;

  constructor(
    readonly facts: Int32Array,
    readonly entityCount: number,
    relationCount: number,
  ) {
    this.splitOf = new Uint8Array(facts.length / 3);
    this.sizes = { train: facts.length / 3, valid: 0, test: 0 };
    this.uses = countUses(facts, entityCount, relationCount);
  }

  private count(rows: number[], change: number): void {
    const { facts, uses } = this;
    for (const row of rows) {
      uses.entities[facts[3 * row]] += change;
      uses.relations[facts[3 * row + 1]] += change;
      uses.entities[facts[3 * row + 2]] += change;
    }
  }

  /** Moves all of the rows or none. Only the entity `leaving` may be left with no training triple. */
  holdOut(rows: number[], split: HeldOutSplit, leaving?: number): boolean {
    const { facts, uses } = this;
    const stays = (entity: number): boolean => entity === leaving || uses.entities[entity] > 0;
    this.count(rows, -1);
    if (
      !rows.every((row) => stays(facts[3 * row]) && stays(facts[3 * row + 2]) && uses.relations[facts[3 * row + 1]] > 0)
    ) {
      this.count(rows, 1);
      return false;
    }
    for (const row of rows) this.splitOf[row] = SPLITS.indexOf(split);
    this.sizes[split] += rows.length;
    this.sizes.train -= rows.length;
    return true;
  }

  triples(): IndexedGraph['triples'] {
    const lists = SPLITS.map((split) => new Int32Array(3 * this.sizes[split]));
    const used = [0, 0, 0];
    for (let at = 0; at < this.facts.length; at++) {
      const split = this.splitOf[Math.floor(at / 3)];
      lists[split][used[split]++] = this.facts[at];
    }
    return { train: lists[0], valid: lists[1], test: lists[2] };
  }
}

/** What can be held out together. A unit with no rows is passed over. */
interface Units {
  count: number;
  rows(unit: number, split: HeldOutSplit): number[];
}

/** All the facts between two entities go together: any one of them would give away its inverse or its mirror. */
function entityPairs({ facts, entityCount }: Division): Units {
  const index = new PairIndex(facts, entityCount);
  return {
    count: facts.length / 3,
    rows(first) {
      const rows: number[] = [];
      const [head, tail] = [facts[3 * first], facts[3 * first + 2]];
      index.forEach(head, tail, (_, row) => rows.push(row));
      if (head !== tail) index.forEach(tail, head, (_, row) => rows.push(row));
      // A pair is drawn through its first row alone, so that every fact is as likely to be held out.
      return rows.some((row) => row < first) ? [] : rows;
    },
  };
}

/** An entity goes with all its facts, unless one of them is in the other held-out split. */
async function wholeEntities({ facts, entityCount, splitOf }: Division): Promise<Units> {
  const ends = [0, 2].map((field) => {
    const rows = new Int32Array(facts.length); // entity, 0, row
    for (let at = 0; at < facts.length; at += 3) [rows[at], rows[at + 2]] = [facts[at + field], at / 3];
    return rows;
  });
  const { starts, pairs } = await groupRows(ends, entityCount);
  return {
    count: entityCount,
    rows(entity, split) {
      const rows = Array.from(
        { length: starts[entity + 1] - starts[entity] },
        (_, i) => pairs[2 * (starts[entity] + i) + 1],
      );
      if (rows.some((row) => splitOf[row] !== TRAIN && SPLITS[splitOf[row]] !== split)) return [];
      return rows.filter((row) => splitOf[row] === TRAIN);
    },
  };
}

function sizeOf(asked: number | undefined, facts: number): number {
  if (asked === undefined) return Math.min(DEFAULT_MOST, Math.ceil(DEFAULT_SHARE * facts));
  if (asked >= 1 ? Number.isInteger(asked) : asked >= 0) return asked >= 1 ? asked : Math.ceil(asked * facts - 1e-9);
  throw new KgError(
    'KG_USAGE',
    `${asked} is no size for a split`,
    'Give a share below 1, or a whole number of triples',
  );
}

export async function splitStore(store: GraphStore, options: SplitOptions = {}): Promise<SplitResult> {
  const { mode = 'transductive', seed = 0, reporter } = options;
  const graph = await store.snapshot();
  if (graph.triples.valid.length + graph.triples.test.length > 0 && !options.replace) {
    const remedy = 'Pass --replace to pool all its facts and divide them anew';
    throw new KgError('KG_EXISTS', 'The store already has validation or test triples', remedy);
  }
  const division = new Division(await allFacts(graph), graph.entities.ids.length, graph.relations.ids.length);
  const { sizes } = division;
  const wanted = { valid: sizeOf(options.valid, sizes.train), test: sizeOf(options.test, sizes.train) };
  if (wanted.valid + wanted.test >= sizes.train) {
    const problem = `Holding out ${wanted.valid + wanted.test} of ${sizes.train} facts leaves none to train on`;
    throw new KgError('KG_BAD_INPUT', problem, 'Ask for smaller splits, or import more');
  }

  const units = mode === 'inductive' ? await wholeEntities(division) : entityPairs(division);
  const unseenEntities = { valid: 0, test: 0 };
  // The split that is further from its size chooses first, so a graph with little to spare serves both.
  const shortOf = (split: HeldOutSplit): number => wanted[split] - sizes[split];
  for (const unit of new Random(seed).permutation(units.count)) {
    if (shortOf('valid') + shortOf('test') === 0) break;
    const leaving = mode === 'inductive' ? unit : undefined;
    const validFirst = sizes.valid * wanted.test < sizes.test * wanted.valid;
    const taker = (validFirst ? HELD_OUT : HELD_OUT.toReversed()).find((split) => {
      const rows = units.rows(unit, split);
      return rows.length > 0 && rows.length <= shortOf(split) && division.holdOut(rows, split, leaving);
    });
    if (taker && leaving !== undefined) unseenEntities[taker]++;
  }
  for (const split of HELD_OUT) {
    const problem = `${sizes[split]} of ${wanted[split]} ${split} triples can be held out`;
    if (sizes[split] === 0 && wanted[split] > 0) {
      const remedy =
        'Linked facts are held out together, and the rest must stay learnable: ask for another size, or import more';
      throw new KgError('KG_BAD_INPUT', `Only ${problem}`, remedy);
    }
    if (shortOf(split) > 0.01 * wanted[split])
      reporter?.message(`Only ${problem} without leaving training incomplete.`);
  }
  await store.replaceSplits(division.triples(), { mode, seed }, options);
  return { mode, seed, triples: sizes, unseenEntities };
}
