import { KgError, ownRange, silentReporter, type JobControl, type LinkQueries, type LinkScorer } from 'keplm/core';

/** The most queries and candidates scored in one call, which bounds memory whatever the graph's size. */
export interface TileSize {
  queries: number;
  candidates: number;
}

export interface ScoringOptions extends JobControl {
  tile?: TileSize;
}

/** Up to 64 MB of scores. A graph of the benchmarks' size fits one row; a larger one gets tall tiles for fast products. */
export function defaultTile(entityCount: number): TileSize {
  return entityCount <= 65_536 ? { queries: 256, candidates: 65_536 } : { queries: 1024, candidates: 4096 };
}

/** The smallest part size that needs no more parts than `most` would. */
const evenSize = (total: number, most: number): number => Math.ceil(total / Math.ceil(total / most));

/** `size` values from `start`, repeating the last, so that a compiled scorer sees one shape. */
export function padded(values: Int32Array, start: number, size: number): Int32Array {
  return Int32Array.from({ length: size }, (_, at) => values[Math.min(start + at, values.length - 1)]);
}

export function notFinite(): KgError {
  return new KgError(
    'KG_NOT_FINITE',
    'The model gave a score that is not a finite number',
    'Its training diverged: train again with a lower --lr',
  );
}

/** Some consecutive queries, to be scored against candidates a tile at a time. */
export interface QueryBlock {
  first: number;
  count: number;
  /** Candidates in each call, and so the length of a row of scores. */
  width: number;
  score(candidates: Int32Array): Promise<Float32Array>;
  /** Visits the scores of entities `from .. to - 1` for each query in turn, until all entities are done. */
  forEachRow(visit: (query: number, scores: Float32Array, from: number) => void): Promise<void>;
}

/** With a `share`, it visits only that rank's part of the tiles, which are the same however many ranks there are. */
export async function forEachBlock(
  scorer: LinkScorer,
  entityCount: number,
  queries: LinkQueries,
  { tile = defaultTile(entityCount), reporter = silentReporter, signal }: ScoringOptions,
  work: (block: QueryBlock) => Promise<void>,
  share = { rank: 0, count: 1 },
): Promise<void> {
  const total = queries.anchors.length;
  const width = evenSize(entityCount, tile.candidates);
  const height = evenSize(total, width < entityCount ? Math.min(width, tile.queries) : tile.queries);
  const candidates = new Int32Array(width);
  const across = Math.ceil(entityCount / width);
  const [start, end] = ownRange(Math.ceil(total / height) * across, share);
  const progress = reporter.task('Ranking', end - start);
  try {
    for (let next = start; next < end; next += across - (next % across)) {
      const block = Math.floor(next / across);
      const first = block * height;
      const count = Math.min(height, total - first);
      const part = {
        anchors: padded(queries.anchors, first, height),
        relations: padded(queries.relations, first, height),
      };
      const score = (candidates: Int32Array): Promise<Float32Array> => scorer.score(part, candidates);
      const forEachRow: QueryBlock['forEachRow'] = async (visit) => {
        for (let own = next; own < Math.min(end, (block + 1) * across); own++) {
          const from = (own % across) * width;
          if (signal?.aborted) throw new KgError('KG_INTERRUPTED', 'Ranking was interrupted', 'Run it again');
          const length = Math.min(width, entityCount - from);
          for (let at = 0; at < width; at++) candidates[at] = from + Math.min(at, length - 1);
          const scores = await score(candidates);
          for (let row = 0; row < count; row++)
            visit(first + row, scores.subarray(row * width, row * width + length), from);
          progress.update(own + 1 - start);
        }
      };
      await work({ first, count, width, score, forEachRow });
    }
  } finally {
    progress.finish();
  }
}
