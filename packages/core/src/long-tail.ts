import type { IndexedTriples } from './indexed-graph';

/**
 * The measure behind the long tail, wherever it is used: for each entity, the number of distinct other entities
 * that share a training triple with it, in either direction. Self-loops and literals do not count.
 */
export function countNeighbors(train: IndexedTriples, entityCount: number): Int32Array {
  // Each pair is filed once, under its lower entity.
  const starts = new Uint32Array(entityCount + 1);
  for (let at = 0; at < train.length; at += 3) starts[Math.min(train[at], train[at + 2])]++;
  for (let entity = 1; entity <= entityCount; entity++) starts[entity] += starts[entity - 1];
  const higher = new Int32Array(train.length / 3);
  for (let at = 0; at < train.length; at += 3) {
    higher[--starts[Math.min(train[at], train[at + 2])]] = Math.max(train[at], train[at + 2]);
  }

  const counts = new Int32Array(entityCount);
  const lastPairedWith = new Int32Array(entityCount).fill(-1);
  for (let entity = 0; entity < entityCount; entity++) {
    for (let at = starts[entity]; at < starts[entity + 1]; at++) {
      const other = higher[at];
      if (other === entity || lastPairedWith[other] === entity) continue;
      lastPairedWith[other] = entity;
      counts[entity]++;
      counts[other]++;
    }
  }
  return counts;
}

/** Lower bounds of the neighbour-count bands that degree distributions and evaluation slices share. */
export const NEIGHBOR_BANDS = [0, 1, 2, 3, 6, 11, 21, 51, 101, 1001] as const;

/** Index into `NEIGHBOR_BANDS`. */
export function neighborBand(neighbors: number): number {
  return NEIGHBOR_BANDS.findLastIndex((lowest) => neighbors >= lowest);
}

/** `0`, `3-5` or `1001+`. */
export function neighborBandLabel(band: number): string {
  const lowest = NEIGHBOR_BANDS[band];
  if (band === NEIGHBOR_BANDS.length - 1) return `${lowest}+`;
  const highest = NEIGHBOR_BANDS[band + 1] - 1;
  return highest === lowest ? `${lowest}` : `${lowest}-${highest}`;
}
