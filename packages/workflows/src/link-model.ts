import { existsSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { KgError, type IndexedGraph, type JobControl, type LinkScorer } from 'keplm/core';
import type { BiEncoderSettings, KgBertSettings, KgBertTask, TextModel } from 'keplm/description-encoders';
import {
  ENTITY_TABLE,
  loadEmbeddings,
  loadScorer,
  type EmbeddingSettings,
  type RelationTable,
  type ScoringModel,
} from 'keplm/embeddings';
import { SafetensorsFile, withDevice, type Device, type DeviceOptions, type Parameter } from 'keplm/engine';
import type { RelationScorer } from 'keplm/evaluation';
import { Run } from 'keplm/trainer';

export interface RunOptions extends DeviceOptions {
  /** The folder that training wrote. */
  run: string;
}

export interface ScorerOptions extends JobControl {
  /** For runs of KEPLER and the contrastive recipe: favour candidates within this many links of the query's entity. */
  neighborHops?: number;
}

export interface LinkVectors {
  model: ScoringModel;
  entities: Parameter;
  relations: RelationTable;
}

/** KG-BERT's relation task has no `links`, and only it has `relations`. */
export interface Scorers {
  links?: LinkScorer;
  relations?: RelationScorer;
}

/** A run's best model. */
export interface LoadedModel {
  scorersFor(graph: IndexedGraph, options: ScorerOptions): Promise<Scorers>;
  vectors?(control: JobControl): Promise<LinkVectors>;
  /** [entities, dim] */
  vectorsOf?(entities: Int32Array, control: JobControl): Promise<Float32Array>;
}

type Loader = (run: Run, graph: IndexedGraph, device: Device) => Promise<LoadedModel>;

const loadBiEncoder: Loader = async (run, graph, device) => {
  const text: TextModel = await (
    await import('keplm/description-encoders')
  ).TextModel.load(run as Run<BiEncoderSettings>, graph, device);
  return {
    scorersFor: async (scored, options) => ({ links: await text.scorerFor(scored, options) }),
    vectors: (control) => text.linkVectors(control),
    vectorsOf: (entities, control) => text.vectorsOf(entities, control),
  };
};

const LOADERS: Record<string, Loader> = {
  async embeddings(run, graph, device) {
    const trained = run as Run<EmbeddingSettings>;
    let links: Promise<LinkScorer> | undefined;
    return {
      scorersFor: async () => ({ links: await (links ??= loadScorer(trained, graph, device)) }),
      vectors: () => loadEmbeddings(trained, graph),
      vectorsOf: (entities) =>
        SafetensorsFile.use(run.path('model'), async (file) => file.readRows(ENTITY_TABLE, entities).data),
    };
  },
  kepler: loadBiEncoder,
  contrastive: loadBiEncoder,
  async 'kg-bert'(run, graph, device) {
    const scorersFor = await (
      await import('keplm/description-encoders')
    ).loadKgBert(run as Run<KgBertSettings>, graph, device);
    return { scorersFor: async (scored) => scorersFor(scored) };
  },
};

export const learnedLinks = (run: Run): boolean => Object.hasOwn(LOADERS, run.manifest.kind);

/** What a run was trained for, and so what `kg eval` measures by default. */
export const taskOf = (run: Run): KgBertTask =>
  run.manifest.kind === 'kg-bert' ? (run as Run<KgBertSettings>).settings.task : 'link';

async function stampOf(run: Run): Promise<string> {
  const { size, mtimeMs } = await stat(run.path('model'));
  return `${run.manifest.kind} ${size} ${mtimeMs}`;
}

/** A run of any kind that learned a graph's links. */
export class LinkRun {
  private constructor(
    readonly run: Run,
    readonly graph: IndexedGraph,
    /** Changes whenever the model does. */
    readonly stamp: string,
  ) {}

  static async open(folder: string): Promise<LinkRun> {
    const run = await Run.open(folder);
    if (!learnedLinks(run)) {
      throw new KgError(
        'KG_UNSUPPORTED',
        `The run at ${run.folder} (${run.manifest.kind}) does not predict links`,
        'Give a run of kg train, or of kg pretrain kepler, contrastive or kg-bert',
      );
    }
    const graph = await run.loadGraph();
    return new LinkRun(run, graph, await stampOf(run));
  }

  /** Whether training has replaced the model since it was opened. */
  async isStale(): Promise<boolean> {
    return !existsSync(this.run.path('model')) || this.stamp !== (await stampOf(this.run));
  }

  /** Whether it can score an entity from a description alone. */
  get readsText(): boolean {
    return this.run.manifest.kind !== 'embeddings';
  }

  /** Whether it reads each triple whole, and so pays for each candidate. */
  get readsTriples(): boolean {
    return this.run.manifest.kind === 'kg-bert';
  }

  load(device: Device): Promise<LoadedModel> {
    return LOADERS[this.run.manifest.kind](this.run, this.graph, device);
  }
}

export interface LinkModel extends LinkVectors {
  run: Run;
  graph: IndexedGraph;
  device: Device;
}

/** Opens the vectors of a run's best model for the length of `use`. */
export async function withLinkModel<Result>(
  options: RunOptions & JobControl,
  use: (model: LinkModel) => Promise<Result>,
): Promise<Result> {
  const opened = await LinkRun.open(options.run);
  const { run, graph } = opened;
  return withDevice(options, async (device) => {
    const vectors = await (await opened.load(device)).vectors?.(options);
    if (!vectors) {
      const remedy = 'Give a run of kg train, or of kg pretrain kepler or contrastive';
      throw new KgError('KG_UNSUPPORTED', `The run at ${run.folder} (${run.manifest.kind}) has no vectors`, remedy);
    }
    const { model, entities, relations } = vectors;
    return use({ run, graph, device, model, entities, relations });
  });
}
