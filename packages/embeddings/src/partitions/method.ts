import { join } from 'node:path';
import { Random, ranks, type IndexedGraph, type JobControl } from 'keplm/core';
import { writeSafetensors, type Device } from 'keplm/engine';
import type { Method, PlannedBatch, Run } from 'keplm/trainer';
import { BatchBuilder, type EmbeddingBatch } from '../batches';
import { sizeOfGraph } from '../defaults';
import { Embeddings, fileScorer, initialBound } from '../embeddings';
import { embeddingObjective, validationOf } from '../method';
import { findModel } from '../models';
import type { GroupedBatch } from '../query-groups';
import type { EmbeddingSettings } from '../settings';
import { blocksOf, scheduleEpoch, startsInWindow, triplesInWindow, windowRows, type Bucket } from './schedule';
import { PartitionedTable } from './table';

/**
 * Partitioned training, after PyTorch-BigGraph (Lerer et al., 2019). A rank holds two partitions of the entities, and
 * trains on the triples among them with negatives from them. Relations are on every rank, and learn from all.
 */
export function partitionedMethod(
  graph: IndexedGraph,
  run: Run<EmbeddingSettings>,
  device: Device,
): Method<EmbeddingBatch> {
  const { settings } = run;
  const { train } = graph.triples;
  const size = sizeOfGraph(graph);
  const partitions = settings.partitions!;
  const blocks = blocksOf(size.entities, partitions);
  const embeddings = new Embeddings(findModel(settings.model), { ...settings, ...size, entities: windowRows(blocks) });
  const { model, entities: window, relations } = embeddings;
  relations.initialize(new Random(settings.seed), initialBound(settings));
  const table = new PartitionedTable(window, blocks, run.path('partitions'), settings, device);

  /** Returns the maker of a bucket's batches, which must be asked for in order. */
  function batchesOf(bucket: Bucket, batchSize: number, order: Random) {
    const starts = startsInWindow(bucket.blocks, blocks);
    const triples = { train: triplesInWindow(train, bucket, blocks) };
    const local = {
      triples,
      entities: { ids: { length: starts.at(-1)! } },
      relations: graph.relations,
    };
    const builder = new BatchBuilder(local, settings, { partitions, boundary: starts[bucket.blocks.length / 2] });
    const batches = builder.groups.batches(batchSize, order);
    let next = 0;
    return (step: number, total: number, random: Random): EmbeddingBatch | undefined => {
      let batch: GroupedBatch | undefined;
      while (next <= step) [batch, next] = [batches.next().value, next + 1];
      return batch && builder.build(batch, total, random);
    };
  }

  /** Each rank has one of the buckets, and spreads it over the same steps. */
  function* wave(buckets: Bucket[], seed: number): Generator<PlannedBatch<EmbeddingBatch>> {
    const { rank } = ranks();
    const own = buckets[rank] ?? { blocks: new Int32Array(), triples: new Int32Array() };
    const queries = buckets.map(({ triples }) => 2 * triples.length);
    const steps = Math.ceil(queries.reduce((sum, count) => sum + count) / settings.batchSize);
    const sizes = queries.map((count) => Math.ceil(count / steps));
    let batchAt: ReturnType<typeof batchesOf> | undefined;
    for (let step = 0; step < steps; step++) {
      const examples = sizes.reduce((sum, most, at) => sum + Math.max(0, Math.min(most, queries[at] - step * most)), 0);
      if (examples === 0) return;
      const build = async (random: Random): Promise<EmbeddingBatch | never[]> => {
        await table.hold(own.blocks);
        if (own.triples.length === 0) return [];
        batchAt ??= batchesOf(own, sizes[rank], new Random(seed, rank));
        return batchAt(step, examples, new Random(random.uint32(), rank)) ?? [];
      };
      yield { examples, build };
    }
  }

  const whole = join(run.path('partitions'), 'table.safetensors');
  const validation = validationOf(fileScorer(device, model, whole, relations), graph);
  return {
    ...embeddingObjective(embeddings, graph, settings),
    parameters: [relations.parameter],
    table,
    *epoch(random) {
      const { count } = ranks();
      for (const round of scheduleEpoch(train, blocks, random))
        for (let first = 0; first < round.length; first += count)
          yield* wave(round.slice(first, first + count), random.uint32());
    },
    validation: validation && {
      ...validation,
      async run(control: JobControl) {
        await table.flush();
        await writeSafetensors(whole, [[window.name, table.values()]]);
        return validation.run(control);
      },
    },
  };
}
