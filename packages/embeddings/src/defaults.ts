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

/** The value beside the first bound that `amount` does not exceed. */
function band<Value>(amount: number, ...bands: [bound: number, value: Value][]): Value {
  return bands.find(([bound]) => amount <= bound)![1];
}

/** A step of Adagrad moves each coordinate by about the rate, and a sum of absolute gaps feels all of them at once. */
const RATES = { dot: 0.2, l2: 0.1, modulus: 0.04, l1: 0.015 };

/** Settings that follow from a graph's size and the kind of model. docs/embeddings.md has them as a table. */
export function defaultSettings(model: ScoringModel, { entities, triples }: GraphSize): EmbeddingSettings {
  const { name: similarity } = model.similarity;
  const isProduct = similarity === 'dot';
  const needsKernel = similarity === 'l1' || similarity === 'modulus';
  // A small graph is soon learned by heart. Noisy steps (small batches, a high rate, no grouping) delay that.
  const isSmall = triples <= 20_000;
  const isSparse = triples < 5 * entities;
  // Unit-length relations carry no penalty, so the entities take more.
  const benchmarkN3 = isSparse ? 0.1 : model.relations ? 0.05 : 0.01;
  const epochs = band(triples, [20_000, 40], [50_000, 30], [1e6, 20], [5e6, 10], [Infinity, 5]);
  return {
    model: model.name,
    seed: 0,
    dim: band(entities, [100_000, isProduct ? 512 : 256], [1e6, 256], [Infinity, 128]),
    negatives: needsKernel ? 256 : entities <= 2500 ? 'all' : 1000,
    frequentShare: 0.5,
    groupSize: isSmall ? 1 : 16,
    loss: 'cross-entropy',
    margin: 9,
    temperature: 1,
    // Among many entities each link's pull is weak, and the penalty that suits a benchmark shrinks every vector to zero.
    n3: isProduct ? band(entities, [100_000, benchmarkN3], [Infinity, 0.001]) : 0,
    dropout: 0,
    relationDropout: 0,
    reciprocal: true,
    relationWeight: isProduct && model.relationQuery && !isSparse && entities <= 100_000 ? 0.125 : 0,
    optimizer: entities <= 1e6 ? 'adagrad' : 'row-adagrad',
    initScale: 1e-3,
    batchSize: isSmall ? 500 : 1000,
    lr: isProduct ? band(entities, [100_000, isSmall ? 0.5 : RATES.dot], [Infinity, 0.1]) : RATES[similarity],
    schedule: 'linear',
    warmup: 0,
    epochs,
    validateEvery: Math.max(1, epochs / 10),
    patience: 4,
  };
}
