import { range, type IndexedTriples, type Random } from 'keplm/core';

const IN_PARTITION = 8;

/**
 * Entity e is row ⌊e / count⌋ of block e mod count, so that the hubs at the start of a file are spread out. Blocks are
 * dealt into partitions anew each epoch: in fixed partitions, a triple would never meet most of its possible negatives.
 */
export interface Blocks {
  entities: number;
  count: number;
  /** Of the first blocks. The last may have one fewer. */
  rows: number;
}

export function blocksOf(entities: number, partitions: number): Blocks {
  const count = IN_PARTITION * partitions;
  return { entities, count, rows: Math.ceil(entities / count) };
}

/** Room for two partitions, which is what a rank holds. */
export const windowRows = ({ rows }: Blocks): number => 2 * IN_PARTITION * rows;

/** The row of the window at which each of the blocks held starts, and last where they end. */
export function startsInWindow(held: Int32Array, { entities, count }: Blocks): number[] {
  let end = 0;
  return [0, ...Array.from(held, (block) => (end += Math.ceil((entities - block) / count)))];
}

/** What is trained while two partitions are in memory. */
export interface Bucket {
  /** Those of both partitions, in their order in the window. */
  blocks: Int32Array;
  /** Numbers of training triples: all between the two partitions, and a share of those within each. */
  triples: Int32Array;
}

/** A round-robin tournament. In each round every partition has one partner, and every two meet in one round. */
function pairings(partitions: number): [number, number][][] {
  const last = partitions - 1;
  return Array.from({ length: last }, (_, round) =>
    Array.from({ length: partitions / 2 }, (_, table): [number, number] =>
      table === 0 ? [round, last] : [(round + table) % last, (round + last - table) % last],
    ),
  );
}

/**
 * Random partitions with about as many triples each, since a round lasts as long as its largest bucket. Blocks go to the
 * lightest partition with room, the heaviest first, and noise decides the order of those that are alike.
 */
function dealBlocks(train: IndexedTriples, count: number, random: Random): number[][] {
  const weights = new Float64Array(count);
  for (let at = 0; at < train.length; at += 3) {
    weights[train[at] % count]++;
    weights[train[at + 2] % count]++;
  }
  const noisy = weights.map((weight) => (1 + weight) * (1 + random.next()));
  const partitions = Array.from({ length: count / IN_PARTITION }, () => ({ blocks: [] as number[], weight: 0 }));
  for (const block of range(count).sort((a, b) => noisy[b] - noisy[a])) {
    const open = partitions.filter(({ blocks }) => blocks.length < IN_PARTITION);
    const lightest = open.reduce((least, other) => (other.weight < least.weight ? other : least));
    lightest.blocks.push(block);
    lightest.weight += weights[block];
  }
  return random.shuffle(partitions).map(({ blocks }) => blocks);
}

/** An epoch, round by round. Each triple is in one bucket, and the buckets of a round have no block in common. */
export function scheduleEpoch(train: IndexedTriples, blocks: Blocks, random: Random): Bucket[][] {
  const { count } = blocks;
  const partitions = count / IN_PARTITION;
  const dealt = dealBlocks(train, count, random);
  const partitionOf = new Int32Array(count);
  dealt.forEach((members, partition) => members.forEach((block) => (partitionOf[block] = partition)));
  const rounds = pairings(partitions);
  const pairs = rounds.flat();
  const meeting = new Int32Array(partitions ** 2);
  pairs.forEach(([a, b], bucket) => (meeting[a * partitions + b] = meeting[b * partitions + a] = bucket));

  const shift = random.below(partitions);
  const bucketOf = (triple: number): number => {
    const head = partitionOf[train[3 * triple] % count];
    const tail = partitionOf[train[3 * triple + 2] % count];
    const partner = head === tail ? (head + 1 + ((triple + shift) % (partitions - 1))) % partitions : tail;
    return meeting[head * partitions + partner];
  };
  const order = new Int32Array(train.length / 3);
  const starts = new Int32Array(pairs.length + 1);
  for (let triple = 0; triple < order.length; triple++) starts[bucketOf(triple) + 1]++;
  for (let bucket = 0; bucket < pairs.length; bucket++) starts[bucket + 1] += starts[bucket];
  const next = starts.slice();
  for (let triple = 0; triple < order.length; triple++) order[next[bucketOf(triple)]++] = triple;

  return rounds.map((round) =>
    round.map((pair) => {
      const bucket = meeting[pair[0] * partitions + pair[1]];
      return {
        blocks: Int32Array.from(pair.flatMap((partition) => dealt[partition])),
        triples: order.subarray(starts[bucket], starts[bucket + 1]),
      };
    }),
  );
}

/** A bucket's triples, with each entity numbered by its row in the window. */
export function triplesInWindow(train: IndexedTriples, bucket: Bucket, blocks: Blocks): IndexedTriples {
  const { count } = blocks;
  const starts = startsInWindow(bucket.blocks, blocks);
  const firstRowOf = new Int32Array(count);
  bucket.blocks.forEach((block, slot) => (firstRowOf[block] = starts[slot]));
  const rowOf = (entity: number): number => firstRowOf[entity % count] + Math.floor(entity / count);
  const local = new Int32Array(3 * bucket.triples.length);
  bucket.triples.forEach((triple, at) => {
    local[3 * at] = rowOf(train[3 * triple]);
    local[3 * at + 1] = train[3 * triple + 1];
    local[3 * at + 2] = rowOf(train[3 * triple + 2]);
  });
  return local;
}
