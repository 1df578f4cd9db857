import * as tf from '@tensorflow/tfjs';
import { formatBytes, KgError } from 'keplm/core';
import { exportOnnx, runningSums } from 'keplm/engine';
import type { Bert } from './bert';

/** A protocol buffer holds under 2 GiB, and the graph needs a little of that. */
const MAX_WEIGHT_BYTES = 2.1e9;

/** The encoder as an ONNX file, with the names of transformers' inputs and output. */
export function encoderToOnnx(bert: Bert): { bytes: Uint8Array; inputs: string[] } {
  const size = 4 * bert.parameters.reduce((sum, parameter) => sum + parameter.size, 0);
  if (size > MAX_WEIGHT_BYTES)
    throw new KgError(
      'KG_LIMIT',
      `The encoder has ${formatBytes(size)} of weights, and one ONNX file holds ${formatBytes(MAX_WEIGHT_BYTES)}`,
      'Export a smaller encoder',
    );
  // RoBERTa's tokenizers give no segments.
  const inputs = ['input_ids', 'attention_mask', ...(bert.config.model_type === 'bert' ? ['token_type_ids'] : [])];
  const bytes = exportOnnx(({ input_ids: tokenIds, attention_mask: isToken, token_type_ids: segmentIds }) => {
    const [rows, length] = tokenIds.shape;
    const states = bert.encode({
      tokenIds,
      segmentIds: segmentIds ?? tf.zerosLike(tokenIds),
      positionIds: runningSums(isToken),
      mask: tf.tile(tf.expandDims(tf.cast(isToken, 'float32'), 1), [1, length!, 1]),
    });
    return { last_hidden_state: tf.reshape(states, [rows, length!, -1]) };
  }, inputs);
  return { bytes, inputs };
}
