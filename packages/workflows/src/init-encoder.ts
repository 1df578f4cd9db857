import { existsSync, readdirSync } from 'node:fs';
import { KgError, Random, silentReporter, type JobControl } from 'keplm/core';
import { Encoder, saveEncoder, trainTokenizer } from 'keplm/encoder';
import { claimMemory } from 'keplm/trainer';
import { readDocuments } from './corpus';

export interface InitEncoderOptions extends JobControl {
  /** A new or empty folder. */
  out: string;
  /** The vocabulary is learned from the texts of this store's training entities, from `corpus`, or from both. */
  store?: string;
  corpus?: string;
  /** Default 2. */
  layers?: number;
  /** Default 128. */
  hidden?: number;
  /** The most entries, unless there are more distinct characters. Default 8,000. */
  vocabulary?: number;
  seed?: number;
}

export interface NewEncoder {
  encoder: string;
  layers: number;
  hidden: number;
  heads: number;
  vocabulary: number;
  parameters: number;
}

const USUAL_HEAD_WIDTH = 32;

/** Makes a small BERT with random weights and a vocabulary learned from your text. */
export async function initEncoder(options: InitEncoderOptions): Promise<NewEncoder> {
  const { out, layers = 2, hidden = 128, vocabulary = 8000, seed = 0, reporter = silentReporter } = options;
  if (options.store === undefined && options.corpus === undefined)
    throw new KgError('KG_USAGE', 'A vocabulary needs text to be learned from', 'Give --store or --corpus');
  if (![layers, hidden, vocabulary].every((size) => Number.isInteger(size) && size > 0))
    throw new KgError(
      'KG_USAGE',
      'A size of the encoder is not a whole number above 0',
      'Check layers, hidden and vocabulary',
    );
  if (existsSync(out) && readdirSync(out).length > 0)
    throw new KgError('KG_EXISTS', `The folder ${out} is not empty`, 'Give a new or empty folder as --out');
  claimMemory({ weights: 4 * hidden * (12 * layers * hidden + vocabulary) }, 'Lower --hidden or --layers', reporter);

  const tokenizer = await trainTokenizer(readDocuments(options), vocabulary);
  let heads = Math.max(1, Math.floor(hidden / USUAL_HEAD_WIDTH));
  while (hidden % heads !== 0) heads--;
  const sizes = {
    num_hidden_layers: layers,
    hidden_size: hidden,
    num_attention_heads: heads,
    intermediate_size: 4 * hidden,
  };
  const encoder = Encoder.create(tokenizer, sizes, new Random(seed));
  await saveEncoder(encoder, out);
  const parameters = encoder.parameters.reduce((sum, { data }) => sum + data.length, 0);
  return { encoder: out, layers, hidden, heads, vocabulary: tokenizer.size, parameters };
}
