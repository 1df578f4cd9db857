import { KgError, type IndexedGraph, type LinkScorer } from 'keplm/core';
import type { BiEncoderSettings } from 'keplm/description-encoders';
import {
  loadEmbeddings,
  vectorScorer,
  type EmbeddingSettings,
  type RelationTable,
  type ScoringModel,
} from 'keplm/embeddings';
import { withDevice, type Device, type DeviceOptions, type Parameter } from 'keplm/engine';
import { Run } from 'keplm/trainer';

export interface RunOptions extends DeviceOptions {
  /** The folder that training wrote. */
  run: string;
}

/** What a run of any kind comes down to for link prediction. */
export interface LinkVectors {
  model: ScoringModel;
  entities: Parameter;
  relations: RelationTable;
  /** Where the model has more to say than its vectors' scores. */
  scorer?(device: Device): LinkScorer;
}

export interface LinkModel extends Omit<LinkVectors, 'scorer'> {
  run: Run;
  graph: IndexedGraph;
  device: Device;
  scorer: LinkScorer;
}

async function loadVectors(run: Run, graph: IndexedGraph, device: Device): Promise<LinkVectors> {
  switch (run.manifest.kind) {
    case 'embeddings':
      return loadEmbeddings(run as Run<EmbeddingSettings>, graph);
    case 'kepler':
    case 'contrastive': {
      const { TextModel } = await import('keplm/description-encoders');
      const text = await TextModel.load(run as Run<BiEncoderSettings>, graph, device);
      const scorer = await text.scorerFor(graph);
      return { ...(await text.linkVectors()), scorer: () => scorer };
    }
    default:
      throw new KgError(
        'KG_UNSUPPORTED',
        `The run at ${run.folder} (${run.manifest.kind}) does not predict links`,
        'Give a run of kg train or kg pretrain kepler',
      );
  }
}

/** Opens a run's best model for the length of `use`. */
export async function withLinkModel<Result>(
  options: RunOptions,
  use: (model: LinkModel) => Promise<Result>,
): Promise<Result> {
  const run = await Run.open(options.run);
  const graph = await run.loadGraph();
  return withDevice(options, async (device) => {
    const vectors = await loadVectors(run, graph, device);
    const { model, entities, relations } = vectors;
    return use({
      run,
      graph,
      device,
      model,
      entities,
      relations,
      scorer: vectors.scorer?.(device) ?? vectorScorer(device, model, entities, relations),
    });
  });
}
