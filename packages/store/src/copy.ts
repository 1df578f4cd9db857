import {
  packTriples,
  SPLITS,
  type GraphBatch,
  type GraphOrigin,
  type GraphStats,
  type GraphStore,
  type JobControl,
} from 'keplm/core';
import { ROLES } from './level/stored-graph';

export interface GraphSource {
  batches: AsyncIterable<GraphBatch>;
  origin: GraphOrigin;
}

const rowsIn = ({ triples, literals, negatives }: GraphStats): number =>
  triples.train + triples.valid + triples.test + literals + negatives;

/** All that a store holds, as `GraphStore.import` takes it. */
export async function readStore(store: GraphStore, { reporter }: JobControl = {}): Promise<GraphSource> {
  const stats = await store.stats();
  const { entities, relations } = await store.snapshot();
  async function* batches(): AsyncGenerator<GraphBatch> {
    const task = reporter?.task('Reading', stats.entities + stats.unlinkedEntities + stats.relations + rowsIn(stats));
    let done = 0;
    // Text goes first, since it lists every id in the order of first sight.
    for (const kind of ['entity', 'relation'] as const) {
      for await (const texts of store.texts(kind)) {
        task?.update((done += texts.length));
        yield { kind: 'text', of: kind, texts };
      }
    }
    for (const role of ROLES) {
      for (const split of SPLITS) {
        for await (const page of store.triples({ role, split })) {
          task?.update((done += page.length));
          yield packTriples(page, split, role);
        }
      }
    }
    task?.finish();
  }
  const linked = { entity: entities.ids, relation: relations.ids };
  return { batches: batches(), origin: { linked, split: stats.split, repeatedRows: stats.repeatedRows } };
}
