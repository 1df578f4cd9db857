// What a report shows. It is embedded in the page, so every list here has a bounded length.
import type { GraphStats, HeldOutSplit, RankedEntity } from 'keplm/core';

export interface Report {
  stores: StoreReport[];
  runs: RunReport[];
}

export interface Finding {
  /** A `leak` makes held-out scores too high, and a `caution` makes them harder to read. */
  level: 'leak' | 'caution' | 'note';
  text: string;
}

export interface StoreReport {
  store: string;
  stats: GraphStats;
  /** Bins of neighbour counts that double in width, both ends included. One ends where the long tail does. */
  degrees: { from: number; to: number; entities: number }[];
  longTail: { maxNeighbors: number; entities: number; sample: RankedEntity[] };
  hubs: RankedEntity[];
  /** The most used, with their facts in all splits. */
  relations: { id: string; name: string; facts: number }[];
  findings: Finding[];
}

export interface CurvePoint {
  step: number;
  epoch: number;
  trainSeconds: number;
  value: number;
}

export interface Curves {
  /** By the name of the loss or the metric. */
  series: Record<string, CurvePoint[]>;
  /** The most lines of the log that were averaged into one point. */
  linesPerPoint: number;
}

export type RankFigure = 'mrr' | 'hits1' | 'hits3' | 'hits10';

/** The ends of a 95% interval are absent where the queries are too few for one. */
export type Estimates = Record<RankFigure, { value: number; low?: number; high?: number }> & { queries: number };

export interface Ranking {
  split: HeldOutSplit;
  /** Those that were ranked, and those of the split. */
  triples: number;
  splitTriples: number;
  candidates: number;
  overall: Estimates;
  /** Those with the most queries, out of `relations`. */
  byRelation: (Estimates & { id: string; name: string })[];
  relations: number;
  /** By the training neighbours of the entity to be found. `band` indexes `NEIGHBOR_BANDS`. */
  byNeighbors: (Estimates & { band: number; neighbors: string })[];
}

export interface EntityMap {
  /** The entities that `points` is a sample of. */
  entities: number;
  /** The names of the hubs that have the most points among their neighbours. */
  groups: string[];
  /** Within the unit square, the best connected first. `group` indexes `groups`, or is -1. */
  points: { name: string; x: number; y: number; neighbors: number; group: number }[];
}

export interface RunReport {
  run: string;
  /** The model, the method or the task. */
  method: string;
  fingerprint: string;
  settings: object;
  /** Absent where a deleted checkpoint leaves it unknown. */
  finished?: boolean;
  steps: number;
  trainSeconds: number;
  /** Of the model that was kept. */
  best?: { step: number; validation: Record<string, number> };
  losses: Curves;
  validation: Curves;
  ranking?: Ranking;
  map?: EntityMap;
  /** What was left out, and why. */
  notes: string[];
}
