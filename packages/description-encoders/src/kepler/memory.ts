import type { IndexedGraph } from 'keplm/core';
import { slotsOf, trainingMemory, type Encoder } from 'keplm/encoder';
import { shapeOf, type KeplerSettings } from './settings';

/** Node, TF.js, ONNX Runtime, the tokenizer and the ranker's tile of scores. */
const RUNTIME_BYTES = 500e6;
/** Arrays of [queries, slots] alive at the peak of a step. */
const SCORE_COPIES = 8;

/** Bytes that training needs, part by part. */
export function keplerMemory(
  encoder: Encoder,
  { entities, triples }: IndexedGraph,
  settings: KeplerSettings,
): Record<string, number> {
  const { batchTokens, batchSize, maxLength, mlmShare } = settings;
  const { model, step } = trainingMemory(encoder, shapeOf(batchTokens * (1 + mlmShare), maxLength));
  const slots = slotsOf(shapeOf(batchTokens, maxLength));
  return {
    model,
    step: step + 4 * slots * (SCORE_COPIES * batchSize + batchTokens),
    'entity vectors': 4 * entities.ids.length * encoder.bert.config.hidden_size,
    // Three indexes for a triple, and its row filed under both its ends.
    graph: (20 * triples.train.length) / 3 + 60 * entities.ids.length + (entities.descriptions?.bytes.length ?? 0),
    runtime: RUNTIME_BYTES,
  };
}
