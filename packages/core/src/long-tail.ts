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

/** Where the long tail ends. With both bounds, the tighter holds; with neither, the default percentile. */
export interface LongTailCut {
  maxNeighbors?: number;
  /** Above 0, up to 100: this share of the entities, with the fewest neighbours, and all that tie with the last. */
  percentile?: number;
}

export const DEFAULT_LONG_TAIL_PERCENTILE = 20;

/** Entry n is the number of entities that have n neighbours. */
function histogramOf(counts: Int32Array): Uint32Array {
  let most = 0;
  for (let at = 0; at < counts.length; at++) most = Math.max(most, counts[at]);
  const histogram = new Uint32Array(most + 1);
  for (let at = 0; at < counts.length; at++) histogram[counts[at]]++;
  return histogram;
}

/** By nearest rank. */
function percentileOf(histogram: Uint32Array, total: number, percentile: number): number {
  let reached = 0;
  return histogram.findIndex((entities) => 100 * (reached += entities) >= percentile * total);
}

/** An entity is in the long tail if it has at most this many neighbours. `counts` is as `countNeighbors` gives. */
export function longTailThreshold(counts: Int32Array, { maxNeighbors, percentile }: LongTailCut = {}): number {
  if (maxNeighbors !== undefined && percentile === undefined) return maxNeighbors;
  const atPercentile = percentileOf(histogramOf(counts), counts.length, percentile ?? DEFAULT_LONG_TAIL_PERCENTILE);
  return Math.min(atPercentile, maxNeighbors ?? Infinity);
}

/** Of neighbour counts. */
export interface DegreeDistribution {
  mean: number;
  median: number;
  max: number;
  bands: { neighbors: string; entities: number }[];
}

export function degreeDistribution(counts: Int32Array): DegreeDistribution {
  const histogram = histogramOf(counts);
  const bands = NEIGHBOR_BANDS.map((lowest, band) => ({
    neighbors: neighborBandLabel(band),
    entities: histogram.subarray(lowest, NEIGHBOR_BANDS[band + 1]).reduce((sum, entities) => sum + entities, 0),
  }));
  const total = histogram.reduce((sum, entities, neighbors) => sum + entities * neighbors, 0);
  return {
    mean: total / Math.max(1, counts.length),
    median: percentileOf(histogram, counts.length, 50),
    max: histogram.length - 1,
    bands,
  };
}
