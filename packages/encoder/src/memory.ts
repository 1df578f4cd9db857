import type { Encoder } from './encoder';
import type { BatchShape } from './packing';

/** Values, gradients and Adam's two moments. */
const PARAMETER_COPIES = 4;
/** What a layer keeps of each token for the backward pass, in arrays of each width, with the runtime's slack. */
const KEPT = { hidden: 10, intermediate: 2.5, attention: 2.5 };
/** For each token of a pass and each word of the vocabulary: 15% are picked, and each has a few float32 arrays. */
const LOGIT_BYTES = 2.5;

/** Bytes for training an encoder with AdamW on batches of this shape. */
export function trainingMemory(
  { bert, parameters }: Encoder,
  { rows, length }: BatchShape,
): Record<'model' | 'step', number> {
  const { hidden_size: hidden, intermediate_size: wide, num_attention_heads: heads } = bert.config;
  const perToken = KEPT.hidden * hidden + KEPT.intermediate * wide + KEPT.attention * heads * length;
  return {
    model: PARAMETER_COPIES * parameters.reduce((sum, { data }) => sum + data.byteLength, 0),
    // The backward pass works in about as much again as one layer keeps.
    step: 4 * rows * length * (bert.layers.length + 1) * perToken,
  };
}

/** The same with a masked-LM head, where a step may take several passes. */
export function maskedLmMemory(encoder: Encoder, shape: BatchShape): Record<'model' | 'pass', number> {
  const { model, step } = trainingMemory(encoder, shape);
  const logits = LOGIT_BYTES * shape.rows * shape.length * encoder.bert.config.vocab_size;
  // Each pass after a step's first writes its gradients beside the sum so far.
  return { model, pass: step + logits + model / 4 };
}
