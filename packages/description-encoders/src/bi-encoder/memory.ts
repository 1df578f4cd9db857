import { ranks, type IndexedGraph } from 'keplm/core';
import { trainingMemory, type Encoder } from 'keplm/encoder';
import { RUNTIME_BYTES } from 'keplm/trainer';
import { passesPerStep, shapeOf, type BiEncoderSettings } from './settings';
import { validationSize } from './validation';

/** Arrays of [queries, vectors] alive at the peak of a step. */
const SCORE_COPIES = 8;

/** Bytes that training needs, part by part. */
export function biEncoderMemory(
  encoder: Encoder,
  graph: IndexedGraph,
  settings: BiEncoderSettings,
): Record<string, number> {
  const { entities, triples } = graph;
  const { passTokens, passVectors, batchSize, mlmShare, loss } = settings;
  const [{ count }, passes] = [ranks(), passesPerStep(settings)];
  const shape = shapeOf(passTokens * Math.min(1, passes / count) * (1 + mlmShare), settings);
  const { model, step } = trainingMemory(encoder, shape);
  const scores = (batchSize / count) * passVectors * (loss === 'softmax' ? passes : 1);
  return {
    model,
    step: step + 4 * (SCORE_COPIES * scores + (passes / count) * passTokens * (passVectors + shape.length)),
    // Those of validation, and the ranker's tile of them.
    'entity vectors': 8 * validationSize(graph).candidates * encoder.bert.config.hidden_size,
    // Three indexes for a triple, and its row filed under both its ends.
    graph: (20 * triples.train.length) / 3 + 60 * entities.ids.length + (entities.descriptions?.bytes.length ?? 0),
    runtime: RUNTIME_BYTES,
  };
}
