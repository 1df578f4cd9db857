import { optimizerStateSizes } from 'keplm/engine';
import { RUNTIME_BYTES } from 'keplm/trainer';
import type { GraphSize } from './defaults';
import { candidateCount } from './batches';
import type { EmbeddingSettings } from './settings';

/** Arrays alive at the peak of a step, of [batch, candidates] and of [batch or candidates, dim]. */
const SCORE_COPIES = 4;
const VECTOR_COPIES = 16;

/** Bytes that training needs, part by part. */
export function trainingMemory(
  settings: EmbeddingSettings,
  { entities, relations, triples }: GraphSize,
): Record<string, number> {
  const { dim, optimizer } = settings;
  const rows = entities + 2 * relations;
  const batch = Math.min(settings.batchSize, 2 * triples);
  const candidates = candidateCount(settings, entities);
  return {
    tables: 4 * rows * dim,
    optimiser: 4 * optimizerStateSizes(optimizer, rows, dim).reduce((sum, size) => sum + size),
    step: 4 * (SCORE_COPIES * batch * candidates + (VECTOR_COPIES * batch + 4 * candidates) * dim),
    // Three indexes and the grouping of two queries for a triple; an id, a name and some counters for an entity.
    graph: 44 * triples + 60 * entities,
    runtime: RUNTIME_BYTES,
  };
}
