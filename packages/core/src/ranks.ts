/**
 * The processes of one job. They all run the same code and make the same calls here, in the same order; each call
 * returns once every rank has made it, and throws if one of them has failed instead.
 */
export interface Ranks {
  /** Counted from 0. Rank 0 is the leader, which alone prints and writes results. */
  readonly rank: number;
  readonly count: number;
  /** How many of them share this machine's cores and memory. */
  readonly onMachine: number;
  /** Every rank's value, in their order. A value is whatever `structuredClone` can copy. */
  gather<Value>(value: Value): Value[];
  /** Replaces each array by its sum over the ranks. */
  sum(arrays: readonly Float32Array[]): void;
  /** Replaces each array by the leader's. */
  broadcast(arrays: readonly ArrayBufferView[]): void;
  /** Makes the other ranks' next call throw. Returns the error that they all then have. */
  shareFailure(error: unknown): unknown;
}

type Place = Pick<Ranks, 'rank' | 'count'>;

const ONE_RANK: Ranks = {
  rank: 0,
  count: 1,
  onMachine: 1,
  gather: (value) => [value],
  sum: () => undefined,
  broadcast: () => undefined,
  shareFailure: (error) => error,
};

let present = ONE_RANK;

/** The ranks that the present work is shared among. With no launcher there is one. */
export const ranks = (): Ranks => present;

/** Nothing else may run in the process meanwhile, unless `group` is one rank. */
export async function among<Result>(group: Ranks, work: () => Result | Promise<Result>): Promise<Result> {
  const outer = present;
  present = group;
  try {
    return await work();
  } finally {
    present = outer;
  }
}

/** For work that the other ranks are not doing: to it, this rank is the only one. */
export const alone = <Result>(work: () => Result | Promise<Result>): Promise<Result> => among(ONE_RANK, work);

export const waitForRanks = (): void => void present.gather(undefined);

export const fromLeader = <Value>(value: Value): Value => present.gather(present.rank === 0 ? value : undefined)[0]!;

/** The leader does the work while the others wait, and all get its result. */
export async function onLeader<Result>(work: () => Result | Promise<Result>): Promise<Result> {
  return fromLeader(present.rank === 0 ? await alone(work) : undefined)!;
}

/** This rank's part of `total` things in a row. The parts differ by one at most. */
export function ownRange(total: number, { rank, count }: Place = present): [number, number] {
  return [Math.ceil((total * rank) / count), Math.ceil((total * (rank + 1)) / count)];
}

/** Does the tasks numbered below `total`, each on one rank, and yields all their results in order on every rank. */
export async function* dealOut<Result>(total: number, task: (at: number) => Promise<Result>): AsyncGenerator<Result> {
  const group = present;
  for (let first = 0; first < total; first += group.count) {
    const at = first + group.rank;
    yield* group.gather(at < total ? await alone(() => task(at)) : undefined).slice(0, total - first) as Result[];
  }
}

/** The rank with the least to do so far takes each item, the largest first. Returns this rank's, in their order. */
export function ownItems<Item>(
  items: readonly Item[],
  sizes: readonly number[],
  { rank, count }: Place = present,
): Item[] {
  const loads = new Array<number>(count).fill(0);
  const owners: number[] = [];
  for (const at of [...items.keys()].sort((a, b) => sizes[b] - sizes[a])) {
    owners[at] = loads.indexOf(Math.min(...loads));
    loads[owners[at]] += sizes[at];
  }
  return items.filter((_, at) => owners[at] === rank);
}
