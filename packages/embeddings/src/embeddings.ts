import { Random, type IndexedGraph, type LinkScorer } from 'keplm/core';
import { hostTensor, Parameter, SafetensorsFile, type Device, type HostTensor } from 'keplm/engine';
import type { Run } from 'keplm/trainer';
import { sizeOfGraph } from './defaults';
import { findModel } from './models';
import type { EmbeddingSettings } from './settings';
import { RelationTable } from './relation-table';
import type { ScoringModel } from './scoring-model';

export interface TableSizes {
  entities: number;
  relations: number;
  dim: number;
  reciprocal: boolean;
}

export const ENTITY_TABLE = 'entities';

/** For uniform values of that standard deviation: normal ones take ten times as long over millions of rows. */
export const initialBound = ({ initScale }: Pick<EmbeddingSettings, 'initScale'>): number => Math.sqrt(3) * initScale;

/** A scoring model with a vector for each entity and relation. */
export class Embeddings {
  readonly entities: Parameter;
  readonly relations: RelationTable;

  constructor(
    readonly model: ScoringModel,
    { entities, relations, dim, reciprocal }: TableSizes,
  ) {
    this.entities = new Parameter(ENTITY_TABLE, [entities, dim]);
    this.relations = new RelationTable(model, relations, dim, reciprocal);
  }

  get parameters(): Parameter[] {
    return [this.entities, this.relations.parameter];
  }

  initialize({ seed, initScale }: Pick<EmbeddingSettings, 'seed' | 'initScale'>): void {
    const random = new Random(seed);
    const bound = initialBound({ initScale });
    this.entities.fillUniform(random, bound);
    this.relations.initialize(random, bound);
  }

  scorer(device: Device): LinkScorer {
    return vectorScorer(device, this.model, this.entities, this.relations);
  }
}

/** The best model of a run of `kg train`. */
export async function loadEmbeddings(run: Run<EmbeddingSettings>, graph: IndexedGraph): Promise<Embeddings> {
  const embeddings = new Embeddings(findModel(run.settings.model), { ...run.settings, ...sizeOfGraph(graph) });
  await run.loadModel(embeddings.parameters);
  return embeddings;
}

/** Of a run's best model. A table that was trained in partitions may not fit in memory, and stays in its file. */
export async function loadScorer(
  run: Run<EmbeddingSettings>,
  graph: IndexedGraph,
  device: Device,
): Promise<LinkScorer> {
  const { partitions, dim, reciprocal } = run.settings;
  if (partitions === undefined) return (await loadEmbeddings(run, graph)).scorer(device);
  const model = findModel(run.settings.model);
  const relations = new RelationTable(model, graph.relations.ids.length, dim, reciprocal);
  await run.loadModel([relations.parameter]);
  return fileScorer(device, model, run.path('model'), relations);
}

/** Scores links over the entity table of a safetensors file, of which it reads only the rows asked for. */
export function fileScorer(device: Device, model: ScoringModel, path: string, relations: RelationTable): LinkScorer {
  const program = device.compile<Required<ScoreFeeds>, 'scores'>((feeds) => ({
    scores: model.similarity.matrix(model.query(feeds.anchors, relations.lookUp(feeds.relations)), feeds.candidates),
  }));
  return {
    async score(queries, ids) {
      const [anchors, candidates] = await SafetensorsFile.use(path, async (file) =>
        [queries.anchors, ids].map((rows) => file.readRows(ENTITY_TABLE, rows)),
      );
      return (await program.run({ anchors, relations: hostTensor(queries.relations), candidates })).scores;
    },
  };
}

type ScoreFeeds = Record<'anchors' | 'relations', HostTensor> & { candidates?: HostTensor };

/** Scores links over a table of entity vectors, wherever those came from. It follows later changes to the tables. */
export function vectorScorer(
  device: Device,
  model: ScoringModel,
  entities: Parameter,
  relations: RelationTable,
): LinkScorer {
  const program = device.compile<ScoreFeeds, 'scores'>((feeds) => {
    const queries = model.query(entities.rows(feeds.anchors), relations.lookUp(feeds.relations));
    return {
      scores: model.similarity.matrix(queries, feeds.candidates ? entities.rows(feeds.candidates) : entities.read()),
    };
  });
  const isWholeTable = (ids: Int32Array): boolean =>
    ids.length === entities.shape[0] && ids.every((id, at) => id === at);
  return {
    async score(queries, candidates) {
      const feeds = {
        anchors: hostTensor(queries.anchors),
        relations: hostTensor(queries.relations),
        candidates: isWholeTable(candidates) ? undefined : hostTensor(candidates),
      };
      return (await program.run(feeds)).scores;
    },
  };
}
