import { KgError, Random } from 'keplm/core';
import type { SplitSettings } from './settings';
import type { Example } from './task';

const USUAL_HOLD_OUT = { share: 0.1, most: 2000 };
const STREAMS = { test: 1, valid: 2, subset: 3 };

export function groupBy<Of>(values: Iterable<Of>, keyOf: (value: Of) => unknown): Of[][] {
  const groups = new Map<unknown, Of[]>();
  for (const value of values) {
    const key = keyOf(value);
    if (groups.has(key)) groups.get(key)!.push(value);
    else groups.set(key, [value]);
  }
  return [...groups.values()];
}

/** `count` examples at random, in their own order, with any more that it takes to keep the last bundle whole. */
export function subsetOf<Of extends Example>(examples: Of[], count: number | undefined, seed: number): Of[] {
  if (count === undefined || count >= examples.length) return examples;
  const chosen = new Set<Of>();
  for (const bundle of new Random(seed, STREAMS.subset).shuffle(groupBy(examples, (each) => each.bundle ?? each)))
    if (chosen.size < count) for (const example of bundle) chosen.add(example);
  return examples.filter((example) => chosen.has(example));
}

/** Takes whole documents, at least `least`, until it has about `count` examples. It leaves as many documents. */
function holdOut<Of extends Example>(examples: Of[], count: number, least: number, random: Random): [Of[], Of[]] {
  const groups = random.shuffle(groupBy(examples, ({ group }) => group));
  if (groups.length < 2 * least) {
    const found = least > 1 ? `${groups.length} relations, and two episodes need ${2 * least}` : 'only one document';
    throw new KgError('KG_BAD_INPUT', `Nothing can be held out: there is ${found}`, 'Give more data, or --valid');
  }
  // A document that would swamp the share is taken only for want of others.
  const fitting = (fits: boolean): Of[][] => groups.filter(({ length }) => length <= 2 * count === fits);
  const order = [...fitting(true), ...fitting(false).sort((a, b) => a.length - b.length)];
  const held = new Set<string>();
  let taken = 0;
  for (const group of order.slice(0, -least)) {
    if (held.size >= least && (taken >= count || group.length > 2 * count)) break;
    held.add(group[0].group);
    taken += group.length;
  }
  return [examples.filter(({ group }) => !held.has(group)), examples.filter(({ group }) => held.has(group))];
}

export interface Splits<Of> {
  train: Of;
  valid: Of;
  test?: Of;
}

/** Holds out what has no file of its own, then draws the subsets. So a subset's size changes no held-out example. */
export function splitExamples<Of extends Example>(
  files: Pick<Splits<Of[]>, 'train'> & Partial<Splits<Of[]>>,
  { splitSeed, limit, validLimit, testLimit, validShare, testShare, ways = 1 }: SplitSettings & { ways?: number },
): Splits<Of[]> {
  let { train, valid, test } = files;
  const { length } = train;
  if (!test && testShare) [train, test] = holdOut(train, testShare * length, ways, new Random(splitSeed, STREAMS.test));
  if (!valid) {
    const count = validShare ? validShare * length : Math.min(USUAL_HOLD_OUT.most, USUAL_HOLD_OUT.share * length);
    [train, valid] = holdOut(train, count, ways, new Random(splitSeed, STREAMS.valid));
  }
  return {
    train: subsetOf(train, limit, splitSeed),
    valid: subsetOf(valid, validLimit, splitSeed),
    test: test && subsetOf(test, testLimit, splitSeed),
  };
}
