import { KgError, silentReporter, type JobControl } from 'keplm/core';
import { Embedder, loadEncoder, type Pooling } from 'keplm/encoder';
import { withDevice, type DeviceOptions } from 'keplm/engine';
import { readLines } from 'keplm/ingest';

export interface EmbedOptions extends DeviceOptions, JobControl {
  /** A hub name, a Hugging Face folder or a run. */
  encoder: string;
  /** The texts, or a file with one on each line. */
  texts: string | readonly string[];
  /** `mean` by default. */
  pool?: Pooling;
  /** By default, all that the encoder can read. */
  maxLength?: number;
}

async function linesOf(file: string): Promise<string[]> {
  const lines: string[] = [];
  for await (const { text } of readLines(file)) lines.push(text);
  return lines;
}

/** A vector for each text, blank ones too, in order and not normalised. */
export async function embedTexts(options: EmbedOptions): Promise<Float32Array[]> {
  const { pool = 'mean', reporter = silentReporter } = options;
  if (pool !== 'mean' && pool !== 'cls')
    throw new KgError('KG_USAGE', `There is no pooling "${pool}"`, 'Choose mean or cls');
  const texts = typeof options.texts === 'string' ? await linesOf(options.texts) : options.texts;
  const encoder = await loadEncoder(options.encoder, options);
  const maxLength = encoder.maxLength(options.maxLength);
  const width = encoder.bert.config.hidden_size;
  const vectors = new Float32Array(texts.length * width);
  await withDevice(options, async (device) => {
    const embedder = new Embedder(device, encoder, pool, maxLength);
    await embedder.embed({ length: texts.length, get: (index) => texts[index] }, vectors, options);
    if (embedder.textsAtLimit > 0)
      reporter.message(
        `${embedder.textsAtLimit} of the texts reached ${maxLength} tokens, and were read only that far.`,
      );
  });
  return texts.map((_, index) => vectors.subarray(index * width, (index + 1) * width));
}
