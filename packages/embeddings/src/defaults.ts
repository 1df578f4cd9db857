import type { IndexedGraph } from 'keplm/core';
import type { ScoringModel } from './scoring-model';
import type { EmbeddingSettings } from './settings';

export interface GraphSize {
  entities: number;
  relations: number;
  triples: number;
}

export function sizeOfGraph({ entities, relations, triples }: IndexedGraph): GraphSize {
  return { entities: entities.ids.length, relations: relations.ids.length, triples: triples.train.length / 3 };
}

/** Settings that follow from a graph's size and the kind of model. */
export function defaultSettings(model: ScoringModel, size: GraphSize): EmbeddingSettings {
  const isProduct = model.similarity.name === 'dot';
  return {
    model: model.name,
    seed: 0,
    dim: 512,
    negatives: size.entities <= 2500 ? 'all' : 1000,
    frequentShare: 0.5,
    groupSize: 16,
    loss: 'cross-entropy',
    margin: 9,
    temperature: 1,
    n3: isProduct ? 0.01 : 0,
    dropout: 0,
    relationDropout: 0,
    reciprocal: true,
    relationWeight: isProduct ? 0.125 : 0,
    optimizer: 'adagrad',
    initScale: 1e-3,
    batchSize: 1000,
    lr: 0.1,
    schedule: 'constant',
    warmup: 0,
    epochs: 50,
    validateEvery: 1,
    patience: 5,
  };
}
