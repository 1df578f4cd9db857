import { join } from 'node:path';
import { range, type IndexedGraph, type JobControl, type LinkScorer } from 'keplm/core';
import { RelationTable, type ScoringModel } from 'keplm/embeddings';
import { Parameter, type Device } from 'keplm/engine';
import type { Run } from 'keplm/trainer';
import { withNeighborBonus } from '../neighbor-bonus';
import { loadRunEncoder } from '../run-encoder';
import { FileShelf, MemoryShelf, type VectorShelf } from './entity-vectors';
import { BiEncoder } from './model';
import { BiEncoderScoring } from './scorer';
import type { BiEncoderSettings } from './settings';

export const shelfOf = (run: Run): VectorShelf => new FileShelf(join(run.path('cache'), 'entities.f32'));

export interface TextScorerOptions extends JobControl {
  /** Favour candidates within this many links of the anchor in the training graph, by bonuses fitted on validation. */
  neighborHops?: number;
}

/** The best model of a run of KEPLER or the contrastive recipe. */
export class TextModel {
  private readonly scoring: BiEncoderScoring;

  private constructor(
    private readonly run: Run<BiEncoderSettings>,
    private readonly graph: IndexedGraph,
    private readonly model: BiEncoder,
    device: Device,
  ) {
    this.scoring = new BiEncoderScoring(model, device, graph.relations.ids);
  }

  /** `graph` is the run's own. */
  static async load(run: Run<BiEncoderSettings>, graph: IndexedGraph, device: Device): Promise<TextModel> {
    const encoder = await loadRunEncoder(run);
    const model = new BiEncoder(encoder, run.settings, graph.relations.ids.length);
    await run.loadModel([...encoder.bert.parameters, ...model.ownParameters]);
    return new TextModel(run, graph, model, device);
  }

  /**
   * For the run's own graph, or any other that has its descriptions. Relations are matched by id. An entity with the
   * index and the text that it has in the run's graph uses the run's kept vector, so a few added ones cost little.
   */
  async scorerFor(graph: IndexedGraph, { neighborHops, ...control }: TextScorerOptions = {}): Promise<LinkScorer> {
    const { scoring } = this;
    const scorer = scoring.scorer(graph, scoring.entityVectors(graph, this.shelfFor(graph), control));
    if (!neighborHops) return scorer;
    const own = graph === this.graph ? scorer : await this.scorerFor(this.graph, control);
    const fitting = { hops: neighborHops, temperature: this.run.settings.temperature, folder: this.run.path('cache') };
    return withNeighborBonus(scorer, graph, { ...fitting, scorer: own, graph: this.graph }, control);
  }

  /** [entities, dim]: it encodes only these. */
  vectorsOf(entities: Int32Array, control?: JobControl): Promise<Float32Array> {
    return this.scoring.entityVectors(this.graph, shelfOf(this.run), control).get(entities);
  }

  /** Every entity's vector, and the relations', for export and for finding like entities. Ranking has no need of it. */
  async linkVectors(
    control?: JobControl,
  ): Promise<{ model: ScoringModel; entities: Parameter; relations: RelationTable }> {
    const { graph, scoring } = this;
    const { scoring: model, dim, relationCount } = this.model;
    const entities = new Parameter('entities', [graph.entities.ids.length, dim]);
    entities.data.set(await this.vectorsOf(range(entities.shape[0]), control));
    if (this.model.relations) return { model, entities, relations: this.model.relations };
    const relations = new RelationTable(model, relationCount, dim, false);
    const encoded = new Float32Array(relationCount * dim);
    await scoring.embedder.embed(scoring.textsOf(graph.relations), encoded);
    relations.parameter.data.set(encoded.filter((_, at) => at % dim < relations.parameter.width));
    return { model, entities, relations };
  }

  private shelfFor(graph: IndexedGraph): VectorShelf {
    const kept = shelfOf(this.run);
    if (graph.entities === this.graph.entities) return kept;
    const [own, other] = [this.graph, graph].map(({ entities }) => this.scoring.textsOf(entities));
    const isOwn = (entity: number): boolean => entity < own.length && own.get(entity) === other.get(entity);
    const added = new MemoryShelf();
    const { dim } = this.model;
    return {
      read(entities, target) {
        kept.read(entities, target);
        entities.forEach((entity, row) => {
          if (!isOwn(entity)) added.read(Int32Array.of(entity), target.subarray(row * dim, (row + 1) * dim).fill(0));
        });
      },
      write: (entities, vectors) =>
        entities.forEach((entity, row) =>
          (isOwn(entity) ? kept : added).write(Int32Array.of(entity), vectors.subarray(row * dim, (row + 1) * dim)),
        ),
    };
  }
}
