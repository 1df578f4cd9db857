import { formatBytes, KgError, ranks } from 'keplm/core';
import { optimizerStateSizes } from 'keplm/engine';
import { RUNTIME_BYTES } from 'keplm/trainer';
import type { GraphSize } from './defaults';
import { candidateCount } from './batches';
import { blocksOf, windowRows } from './partitions/schedule';
import { MOST_PARTITIONS, type EmbeddingSettings } from './settings';

/** Arrays alive at the peak of a step, of [batch, candidates] and of [batch or candidates, dim]. */
const SCORE_COPIES = 4;
const VECTOR_COPIES = 16;

/** Bytes that a rank needs to train, part by part. */
export function trainingMemory(
  settings: EmbeddingSettings,
  { entities, relations, triples }: GraphSize,
): Record<string, number> {
  const { dim, optimizer, partitions } = settings;
  const held = partitions ? windowRows(blocksOf(entities, partitions)) : entities;
  const rows = held + 2 * relations;
  const batch = Math.min(settings.batchSize / ranks().count, 2 * triples);
  const candidates = candidateCount(settings, held);
  // A triple has three indexes, and the grouping of its two queries. With partitions it has a place in the schedule,
  // and is copied and grouped only while its bucket trains.
  const tripleBytes = partitions ? 20 + 88 / (partitions * (partitions - 1)) : 44;
  return {
    tables: 4 * rows * dim,
    optimiser: 4 * optimizerStateSizes(optimizer, rows, dim).reduce((sum, size) => sum + size),
    step: 4 * (SCORE_COPIES * batch * candidates + (VECTOR_COPIES * batch + 4 * candidates) * dim),
    // An entity has an id, a name and some counters.
    graph: tripleBytes * triples + 60 * entities,
    runtime: RUNTIME_BYTES,
  };
}

/** The fewest partitions, if any, with which a rank needs no more than this many bytes. */
export function partitionsWithin(bytes: number, settings: EmbeddingSettings, size: GraphSize): number | undefined {
  const need = (partitions?: number): number =>
    Object.values(trainingMemory({ ...settings, partitions }, size)).reduce((sum, part) => sum + part);
  if (need() <= bytes) return undefined;
  const grain = 2 * ranks().count;
  for (let partitions = grain; partitions <= MOST_PARTITIONS; partitions += grain)
    if (need(partitions) <= bytes) return partitions;
  throw new KgError(
    'KG_LIMIT',
    `Even with ${MOST_PARTITIONS} partitions this run needs ${formatBytes(need(MOST_PARTITIONS))}, not ${formatBytes(bytes)}`,
    'Raise --max-memory',
  );
}
