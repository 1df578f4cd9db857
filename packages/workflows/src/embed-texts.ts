import { KgError, silentReporter, type JobControl } from 'keplm/core';
import { readTexts } from 'keplm/corpus';
import { Embedder, loadEncoder, type Pooling, type Tokenizer } from 'keplm/encoder';
import { withDevice, type DeviceOptions } from 'keplm/engine';

export interface EmbedOptions extends DeviceOptions, JobControl {
  /** A hub name, a Hugging Face folder or a run. */
  encoder: string;
  /** The texts, or a file with one in each line, row or record. */
  texts: string | readonly string[];
  /** Of the file. UTF-8 by default. */
  encoding?: string;
  /** `mean` by default. */
  pool?: Pooling;
  /** Cuts each text to this many tokens. By default, a text that is too long for the encoder is read in parts. */
  maxLength?: number;
}

/** `share` is how much of the text at `index` it holds. */
interface Part {
  text: string;
  index: number;
  share: number;
}

const UNCUT = 2 ** 30;
/** A part that starts inside a word has a few more tokens than it had in its text. */
const PART_FILL = 0.9;

/** A text whole, or in parts of equal length where it has over `maxLength` tokens. */
async function partsOf(text: string, index: number, tokenizer: Tokenizer, maxLength: number): Promise<Part[]> {
  const whole = [{ text, index, share: 1 }];
  // A token takes a byte at least, so most texts need not be tokenized twice.
  if (Buffer.byteLength(text) < PART_FILL * maxLength) return whole;
  const [{ offsets, words }] = await tokenizer.align([text], UNCUT);
  if (offsets.length <= maxLength) return whole;
  const starts = offsets.flatMap(([start], token) => (words[token] === null ? [] : start));
  const room = Math.max(1, maxLength - (offsets.length - starts.length));
  const count = Math.ceil(starts.length / Math.ceil(PART_FILL * room));
  const startOf = (part: number): number | undefined => starts[Math.floor((part * starts.length) / count)];
  return Array.from({ length: count }, (_, part) => ({
    text: text.slice(startOf(part), startOf(part + 1)),
    index,
    share: 1 / count,
  }));
}

async function textsIn(file: string, encoding?: string): Promise<string[]> {
  const texts: string[] = [];
  for await (const text of readTexts(file, { encoding })) texts.push(text);
  return texts;
}

/** A vector for each text, blank ones too, in order and not normalised. That of a long text is the mean of its parts'. */
export async function embedTexts(options: EmbedOptions): Promise<Float32Array[]> {
  const { pool = 'mean', reporter = silentReporter } = options;
  if (pool !== 'mean' && pool !== 'cls')
    throw new KgError('KG_USAGE', `There is no pooling "${pool}"`, 'Choose mean or cls');
  const texts = typeof options.texts === 'string' ? await textsIn(options.texts, options.encoding) : options.texts;
  const encoder = await loadEncoder(options.encoder, options);
  const maxLength = encoder.maxLength(options.maxLength);
  const width = encoder.bert.config.hidden_size;
  const longestWhole = options.maxLength === undefined ? maxLength : Infinity;
  const parts: Part[] = [];
  for (const [index, text] of texts.entries())
    for (const part of await partsOf(text, index, encoder.tokenizer, longestWhole)) parts.push(part);
  const vectors = new Float32Array(parts.length * width);
  await withDevice(options, async (device) => {
    const embedder = new Embedder(device, encoder, pool, maxLength);
    await embedder.embed({ length: parts.length, get: (at) => parts[at].text }, vectors, options);
    if (options.maxLength !== undefined && embedder.textsAtLimit > 0)
      reporter.message(
        `${embedder.textsAtLimit} of the texts reached ${maxLength} tokens, and were read only that far.`,
      );
  });
  const means: Float32Array[] = [];
  parts.forEach(({ index, share }, at) => {
    const vector = vectors.subarray(at * width, (at + 1) * width);
    if (share === 1) return void (means[index] = vector);
    means[index] ??= new Float32Array(width);
    vector.forEach((value, column) => (means[index][column] += share * value));
  });
  return means;
}
