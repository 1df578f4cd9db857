import { Random, type IndexedGraph, type LinkScorer } from 'keplm/core';
import { hostTensor, Parameter, type Device, type HostTensor } from 'keplm/engine';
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

/** A scoring model with a vector for each entity and relation. */
export class Embeddings {
  readonly entities: Parameter;
  readonly relations: RelationTable;

  constructor(
    readonly model: ScoringModel,
    { entities, relations, dim, reciprocal }: TableSizes,
  ) {
    this.entities = new Parameter('entities', [entities, dim]);
    this.relations = new RelationTable(model, relations, dim, reciprocal);
  }

  get parameters(): Parameter[] {
    return [this.entities, this.relations.parameter];
  }

  initialize({ seed, initScale }: Pick<EmbeddingSettings, 'seed' | 'initScale'>): void {
    const random = new Random(seed);
    // Uniform values of that standard deviation: normal ones take ten times as long over millions of rows.
    const bound = Math.sqrt(3) * initScale;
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
