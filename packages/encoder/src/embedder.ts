import type * as tf from '@tensorflow/tfjs';
import { KgError, silentReporter, type JobControl } from 'keplm/core';
import type { Device, Program } from 'keplm/engine';
import type { Encoder } from './encoder';
import { inferenceShape, packTightly, slotsFor } from './packing';
import { encodePooled, pooledBatch, type PooledBatch, type Pooling } from './pooling';

/** Texts by index, such as a `StringColumn`. */
export interface TextList {
  readonly length: number;
  get(index: number): string;
}

const FEWEST_SLOTS = 32;
const TEXTS_AT_ONCE = 8192;

/** Makes one vector of each text. */
export class Embedder {
  /** How many texts so far have filled `maxLength`, and so may have been cut. */
  textsAtLimit = 0;
  private readonly program: Program<PooledBatch, 'vectors'>;

  /** `finish` is applied to the pooled vectors, [texts, hidden], and keeps their shape. */
  constructor(
    device: Device,
    private readonly encoder: Encoder,
    private readonly pooling: Pooling,
    private readonly maxLength: number,
    finish = (vectors: tf.Tensor): tf.Tensor => vectors,
  ) {
    this.program = device.compile<PooledBatch, 'vectors'>((batch) => ({
      vectors: finish(encodePooled(encoder.bert, batch)),
    }));
  }

  /** Fills `target`, [texts, hidden]. */
  async embed(
    texts: TextList,
    target: Float32Array,
    { reporter = silentReporter, signal }: JobControl = {},
  ): Promise<void> {
    const width = this.encoder.bert.config.hidden_size;
    const progress = reporter.task('Encoding', texts.length);
    let done = 0;
    try {
      for (let first = 0; first < texts.length; first += TEXTS_AT_ONCE) {
        const part = Array.from({ length: Math.min(TEXTS_AT_ONCE, texts.length - first) }, (_, at) =>
          texts.get(first + at),
        );
        for await (const { indexes, vectors } of this.batches(part)) {
          if (signal?.aborted) throw new KgError('KG_INTERRUPTED', 'Encoding was interrupted', 'Run it again');
          indexes.forEach((index, slot) =>
            target.set(vectors.subarray(slot * width, (slot + 1) * width), (first + index) * width),
          );
          progress.update((done += indexes.length));
        }
      }
    } finally {
      progress.finish();
    }
  }

  private async *batches(texts: string[]): AsyncGenerator<{ indexes: number[]; vectors: Float32Array }> {
    const tokens = await this.encoder.tokenizer.encode(texts, this.maxLength);
    this.textsAtLimit += tokens.filter(({ ids }) => ids.length === this.maxLength).length;
    for (const { packer, indexes } of packTightly(tokens, inferenceShape(this.maxLength))) {
      const slots = slotsFor(indexes.length, FEWEST_SLOTS);
      const { vectors } = await this.program.run(pooledBatch(packer, this.pooling, slots));
      yield { indexes, vectors };
    }
  }
}
