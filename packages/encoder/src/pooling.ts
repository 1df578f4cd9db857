import * as tf from '@tensorflow/tfjs';
import { hostTensor, type HostTensor, type Tensors } from 'keplm/engine';
import type { Bert, EncoderInputs } from './bert';
import type { BatchShape, Packer } from './packing';

/** A text's vector is its first token's state, or the mean of all its tokens' states. */
export type Pooling = 'cls' | 'mean';

/** Texts to be made one vector each. It has `firsts` or `shares`. */
export interface PooledBatch {
  inputs: EncoderInputs;
  /** [slots]: where each text starts. */
  firsts?: HostTensor<Int32Array>;
  /** [slots, rows * length]: the share of each token in each text's vector. */
  shares?: HostTensor<Float32Array>;
}

/** The usual number of vectors for a batch. Texts of fewer than four tokens are rare, since two are special. */
export const slotsOf = ({ rows, length }: BatchShape): number => Math.max(rows, Math.ceil((rows * length) / 4));

/** `slots` is the fixed number of vectors. Those beyond the packer's texts mean nothing. */
export function pooledBatch(packer: Packer, pooling: Pooling, slots = slotsOf(packer.shape)): PooledBatch {
  const inputs = packer.inputs();
  if (pooling === 'cls')
    return {
      inputs,
      firsts: hostTensor(Int32Array.from({ length: slots }, (_, slot) => packer.spans[slot]?.start ?? 0)),
    };
  const tokens = inputs.tokenIds.data.length;
  const shares = hostTensor(new Float32Array(slots * tokens), [slots, tokens]);
  packer.spans.forEach(({ start, length }, slot) =>
    shares.data.fill(1 / length, slot * tokens + start, slot * tokens + start + length),
  );
  return { inputs, shares };
}

/** [slots, hidden] */
export function encodePooled(bert: Bert, { inputs, firsts, shares }: Tensors<PooledBatch>): tf.Tensor {
  const states = bert.encode(inputs, { read: firsts });
  return shares ? tf.matMul(shares, states) : states;
}
