import fc from 'fast-check';
import { Random, range } from 'keplm/core';
import { BatchBuilder } from '../batches';
import { blocksOf, scheduleEpoch, triplesInWindow } from './schedule';

it('puts each triple in one bucket that holds both its ends, and no block in two buckets of a round', () => {
  fc.assert(
    fc.property(fc.integer({ min: 1, max: 300 }), fc.integer({ min: 1, max: 5 }), fc.nat(), (entities, half, seed) => {
      const random = new Random(seed);
      const train = range(3 * 50).map((at) => random.below(at % 3 === 1 ? 4 : entities));
      const blocks = blocksOf(entities, 2 * half);
      const rounds = scheduleEpoch(train, blocks, random);
      for (const round of rounds)
        expect(Int32Array.from(round.flatMap((bucket) => [...bucket.blocks])).sort()).toEqual(range(blocks.count));
      const found = new Int32Array(train.length).fill(-1);
      for (const bucket of rounds.flat()) {
        const held = [...bucket.blocks].flatMap((block) =>
          [...range(entities)].filter((at) => at % blocks.count === block),
        );
        const local = triplesInWindow(train, bucket, blocks).map((value, at) => (at % 3 === 1 ? value : held[value]));
        bucket.triples.forEach((triple, at) => found.set(local.subarray(3 * at, 3 * at + 3), 3 * triple));
      }
      expect(found).toEqual(train);
      expect(rounds.flat().reduce((sum, { triples }) => sum + triples.length, 0)).toBe(50);
    }),
    { seed: 1, numRuns: 25 },
  );
});

it('gives a triple other negatives in each epoch', () => {
  const blocks = blocksOf(10_000, 8);
  // One triple for each block, so that they weigh alike.
  const train = range(3 * blocks.count).map((at) => (Math.floor(at / 3) + (at % 3)) % blocks.count);
  const met = new Set();
  for (let epoch = 0; epoch < 30; epoch++) {
    const buckets = scheduleEpoch(train, blocks, new Random(0, epoch)).flat();
    for (const block of buckets.find(({ triples }) => triples.includes(0)).blocks) met.add(block);
  }
  // Fixed partitions would give a quarter.
  expect(met.size).toBeGreaterThan(0.9 * blocks.count);
});

it("weighs a query's negatives so that every entity counts once in a round, on average", () => {
  const [entities, partitions] = [96, 6];
  const train = Int32Array.of(5, 0, 5);
  const blocks = blocksOf(entities, partitions);
  const weights = new Float64Array(entities);
  const met = scheduleEpoch(train, blocks, new Random(0))
    .flat()
    .filter((bucket) => bucket.blocks.includes(5));
  for (const bucket of met) {
    const held = [...bucket.blocks].flatMap((block) => [block, block + blocks.count]);
    const local = triplesInWindow(train, { ...bucket, triples: Int32Array.of(0) }, blocks);
    const graph = { triples: { train: local }, entities: { ids: held }, relations: { ids: [0] } };
    const builder = new BatchBuilder(graph, { negatives: 'all', groupSize: 1 }, { partitions, boundary: 16 });
    const { sides, corrections } = builder.build([Int32Array.of(0)], 1, new Random(0)).shared;
    held.forEach((entity, column) => (weights[entity] += Math.exp(corrections.data[32 * sides.data[0] + column])));
  }
  for (const weight of weights) expect(weight / met.length).toBeCloseTo(1, 5);
});
