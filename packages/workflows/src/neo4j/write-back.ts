import { basename, resolve } from 'node:path';
import type { JobControl } from 'keplm/core';
import * as neo4j from 'keplm/store-neo4j';
import { withLinkModel, type RunOptions } from '../link-model';
import { withStore, type StoreOptions } from '../open-store';
import { predictLinks, type PredictOptions } from '../predict-links';
import { neo4jGraph } from './address';

export interface WriteVectorsOptions extends RunOptions, StoreOptions, JobControl {
  /** Default `embedding`. */
  property?: string;
}

/** Puts a run's entity vectors on their nodes, under a vector index. */
export function writeVectors(options: WriteVectorsOptions): Promise<neo4j.WrittenVectors> {
  const { store, property, reporter, signal } = options;
  const target = { ...neo4jGraph(store), property, reporter, signal };
  return withLinkModel(options, ({ graph, model, entities }) =>
    neo4j.writeVectors(target, {
      count: entities.shape[0],
      dim: entities.width,
      id: (row) => graph.entities.ids.get(row),
      data: entities.data,
      // Of the two that Neo4j has, the nearer to that of `nearestEntities`.
      similarity: model.similarity.name === 'dot' ? 'cosine' : 'euclidean',
    }),
  );
}

export interface WriteLinksOptions
  extends RunOptions, StoreOptions, JobControl, Pick<PredictOptions, 'queries' | 'encoding' | 'top'> {
  /** What the links are marked with. By default the name of the run's folder. */
  model?: string;
  /** First deletes the earlier links of this model. */
  replace?: boolean;
}

export interface WrittenLinks {
  model: string;
  written: number;
  /** Links that the graph has as facts, or that name an entity which it lacks. */
  skipped: number;
}

/** Writes the best new answers to each query as `PREDICTED` relationships, which no store reads as facts. */
export async function writeLinks(options: WriteLinksOptions): Promise<WrittenLinks> {
  const { store, model = basename(resolve(options.run)), replace, reporter, signal, ...asked } = options;
  const target = { ...neo4jGraph(store), model, replace, reporter, signal };
  // A wrong address should show before the predicting, which can be long.
  await withStore(store, {}, async () => undefined);
  const predictions = await predictLinks({ ...asked, reporter, signal });
  const links = predictions.flatMap(({ query: { head, relation, tail }, candidates }) =>
    candidates.map(({ id, score }) => ({
      head: head?.id ?? id,
      relation: relation?.id ?? id,
      tail: tail?.id ?? id,
      score,
    })),
  );
  return { model, ...(await neo4j.writePredictions(target, links)) };
}
