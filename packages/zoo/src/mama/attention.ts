import * as tf from '@tensorflow/tfjs';
import type { TextSpan } from 'keplm/core';
import { tokenRanges } from 'keplm/corpus';
import { inferenceShape, packTightly, type Encoder, type EncoderInputs } from 'keplm/encoder';
import type { Device, Program } from 'keplm/engine';
import type { Sentence } from './sentences';

/** A sentence, less any units that the encoder did not read. */
export interface AttentionGraph extends Sentence {
  /** [units, units]: how much the row's unit attends to the column's. */
  attention: Float32Array;
}

function blockMeans(ranges: readonly TextSpan[], cell: (query: number, key: number) => number): Float32Array {
  const means = new Float32Array(ranges.length ** 2);
  ranges.forEach((rows, u) =>
    ranges.forEach((columns, v) => {
      let sum = 0;
      for (let query = rows.start; query < rows.end; query++)
        for (let key = columns.start; key < columns.end; key++) sum += cell(query, key);
      means[u * ranges.length + v] = sum / ((rows.end - rows.start) * (columns.end - columns.start));
    }),
  );
  return means;
}

/** Reads the last layer's attention, averaged over its heads, as a graph over each sentence's units. */
export class AttentionReader {
  /** How many sentences so far have filled `maxLength`, and so may have been cut. */
  sentencesAtLimit = 0;
  private readonly program: Program<EncoderInputs, 'attention'>;

  constructor(
    device: Device,
    private readonly encoder: Encoder,
    private readonly maxLength: number,
  ) {
    this.program = device.compile<EncoderInputs, 'attention'>((inputs) => {
      let last!: tf.Tensor;
      encoder.bert.encode(inputs, { tap: ({ attention }) => (last = attention) });
      return { attention: tf.mean(last, 1) }; // [rows, length, length]
    });
  }

  /** In the sentences' order. Each is encoded once. */
  async read(sentences: readonly Sentence[]): Promise<AttentionGraph[]> {
    const { maxLength } = this;
    const texts = sentences.map(({ text }) => text);
    const tokens = await this.encoder.tokenizer.align(texts, maxLength);
    this.sentencesAtLimit += tokens.filter(({ ids }) => ids.length === maxLength).length;
    const graphs = new Array<AttentionGraph>(sentences.length);
    for (const { packer, indexes } of packTightly(tokens, inferenceShape(maxLength))) {
      const { attention } = await this.program.run(packer.inputs());
      const width = packer.shape.length;
      indexes.forEach((index, slot) => {
        const { start } = packer.spans[slot];
        const { units } = sentences[index];
        const ranges = tokenRanges(units, tokens[index].offsets);
        graphs[index] = {
          ...sentences[index],
          units: units.filter((_, at) => ranges[at]),
          attention: blockMeans(
            ranges.filter((range) => range !== undefined),
            (query, key) => attention[(start + query) * width + (start % width) + key],
          ),
        };
      });
    }
    return graphs;
  }
}
