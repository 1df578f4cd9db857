import { existsSync } from 'node:fs';
import { KgError, type IndexedGraph, type LinkScorer } from 'keplm/core';
import { findModel, RelationTable, vectorScorer, type ScoringModel } from 'keplm/embeddings';
import { Parameter, SafetensorsFile, writeSafetensors, type Device } from 'keplm/engine';
import type { Run } from 'keplm/trainer';
import { withoutSelfLinks } from '../self-links';
import type { KeplerSettings } from './settings';

/** The relations are new, and the encoder under them is not. */
const RELATION_RATE_SCALE = 50;

/** All that ranking needs of a KEPLER model. The entity vectors are the encoder's output, and are not trained. */
export class EntityVectors {
  readonly model: ScoringModel;
  readonly entities: Parameter;
  /** They start at zero, where the score is the distance between the starting encoder's vectors. */
  readonly relations: RelationTable;

  constructor(
    private readonly graph: IndexedGraph,
    score: string,
    dim: number,
  ) {
    this.model = findModel(score);
    this.entities = new Parameter('entities', [graph.entities.ids.length, dim]);
    const options = { decays: false, rateScale: RELATION_RATE_SCALE };
    this.relations = new RelationTable(this.model, graph.relations.ids.length, dim, true, options);
  }

  static async load(run: Run<KeplerSettings>, graph: IndexedGraph): Promise<EntityVectors> {
    const path = run.path('entityVectors');
    if (!existsSync(path))
      throw new KgError(
        'KG_NOT_FOUND',
        `The run at ${run.folder} has no entity vectors yet`,
        'Continue its training with --resume',
      );
    return SafetensorsFile.use(path, async (file) => {
      const vectors = new EntityVectors(graph, run.settings.score, file.entry('entities').shape[1]);
      for (const [name, { data }] of vectors.tensors) await file.readInto(name, data);
      return vectors;
    });
  }

  private get tensors(): [string, Parameter][] {
    return [this.entities, this.relations.parameter].map((parameter) => [parameter.name, parameter]);
  }

  save(run: Run): Promise<void> {
    return writeSafetensors(run.path('entityVectors'), this.tensors);
  }

  scorer(device: Device): LinkScorer {
    return withoutSelfLinks(vectorScorer(device, this.model, this.entities, this.relations), this.graph);
  }
}
