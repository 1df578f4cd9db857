import type { Device, Program } from 'keplm/engine';
import type { Encoder } from './encoder';
import { packAll } from './packing';
import { encodePooled, pooledBatch, type PooledBatch, type Pooling } from './pooling';

/** Enough for full-speed matrix products, and few enough for a layer's values to stay in the processor's cache. */
const BATCH_TOKENS = 1024;
/** Attention costs more in a longer row, so each text goes in the shortest kind that holds it. */
const ROW_LENGTHS = [64, 128, 256];
const SHORTEST_USUAL_TEXT = 4;

/** Makes one vector of each text. */
export class Embedder {
  /** How many texts so far have filled `maxLength`, and so may have been cut. */
  textsAtLimit = 0;
  private readonly program: Program<PooledBatch, 'vectors'>;

  constructor(
    device: Device,
    private readonly encoder: Encoder,
    private readonly pooling: Pooling,
    private readonly maxLength: number,
  ) {
    this.program = device.compile<PooledBatch, 'vectors'>((batch) => ({ vectors: encodePooled(encoder.bert, batch) }));
  }

  /** [texts, hidden]. Give it some thousands at a time. `onBatch` hears how many are done, and may throw to stop. */
  async embed(texts: readonly string[], onBatch?: (done: number) => void): Promise<Float32Array> {
    const width = this.encoder.bert.config.hidden_size;
    const tokens = await this.encoder.tokenizer.encode(texts, this.maxLength);
    const vectors = new Float32Array(texts.length * width);
    this.textsAtLimit += tokens.filter(({ ids }) => ids.length === this.maxLength).length;
    let [done, shorter] = [0, -1];
    for (const length of [...ROW_LENGTHS.filter((length) => length < this.maxLength), this.maxLength]) {
      const members = tokens.flatMap(({ ids }, index) => (ids.length > shorter && ids.length <= length ? [index] : []));
      shorter = length;
      const rows = Math.ceil(BATCH_TOKENS / length);
      const slots = Math.ceil((rows * length) / SHORTEST_USUAL_TEXT);
      const group = members.map((index) => tokens[index]);
      for (const { packer, indexes } of packAll(group, { rows, length }, slots)) {
        const batch = await this.program.run(pooledBatch(packer, this.pooling, slots));
        indexes.forEach((member, slot) =>
          vectors.set(batch.vectors.subarray(slot * width, (slot + 1) * width), members[member] * width),
        );
        done += indexes.length;
        onBatch?.(done);
      }
    }
    return vectors;
  }

  /** Frees its compiled graphs. It compiles again if it is used again. */
  dispose(): Promise<void> {
    return this.program.dispose();
  }
}
