import { KgError, type TextSpan } from 'keplm/core';
import type { RareSentence } from 'keplm/corpus';
import { Bert, Embedder, Encoder } from 'keplm/encoder';
import type { Device } from 'keplm/engine';
import type { ImportanceSettings } from './settings';

const LONGEST_SENTENCE = 256;
const USUAL_MIN_COSINE = 0.05;

function cosine(first: Float32Array, second: Float32Array): number {
  const dot = (a: Float32Array, b: Float32Array): number => a.reduce((sum, value, at) => sum + value * b[at], 0);
  return dot(first, second) / Math.sqrt(dot(first, first) * dot(second, second));
}

const replaced = (text: string, spans: readonly TextSpan[], word: string): string =>
  spans.reduceRight((rest, { start, end }) => rest.slice(0, start) + word + rest.slice(end), text);

/** A copy, which training leaves as it was. */
function lowerLayers({ bert, tokenizer }: Encoder, layers: number): Encoder {
  const copy = new Bert({ ...bert.config, num_hidden_layers: layers });
  const sources = new Map(bert.parameters.map((parameter) => [parameter.name, parameter]));
  for (const { name, data } of copy.parameters) data.set(sources.get(name)!.data);
  return new Encoder(copy, tokenizer);
}

/** How far a sentence's mean state moves when an entity is replaced by the unknown token: one over their cosine. */
export class SemanticImportance {
  private readonly embedder: Embedder;
  private readonly unknown: string;
  private readonly width: number;

  private constructor(
    encoder: Encoder,
    device: Device,
    private readonly minCosine: number,
  ) {
    const { tokenizer, bert } = encoder;
    this.embedder = new Embedder(device, encoder, 'mean', encoder.maxLength(undefined, LONGEST_SENTENCE));
    const specials = [...tokenizer.specialIds].map((id) => tokenizer.tokenOf(id));
    this.unknown = specials.find((token) => /^.unk.$/i.test(token)) ?? '';
    this.width = bert.config.hidden_size;
  }

  /** Of the encoder as it is now. Undefined where the settings leave the signal out. */
  static of(encoder: Encoder, device: Device, settings: ImportanceSettings): SemanticImportance | undefined {
    const most = encoder.bert.layers.length;
    const { importanceLayers: layers = most, minCosine = USUAL_MIN_COSINE } = settings;
    if (!(Number.isInteger(layers) && layers >= 0 && layers <= most))
      throw new KgError('KG_USAGE', `--importance-layers cannot be ${layers}`, `Give a whole number from 0 to ${most}`);
    if (!(minCosine > 0 && minCosine <= 1))
      throw new KgError('KG_USAGE', `--min-cosine cannot be ${minCosine}`, 'Give a number above 0, up to 1');
    return layers === 0 ? undefined : new SemanticImportance(lowerLayers(encoder, layers), device, minCosine);
  }

  /** For each rare entity of each sentence. */
  async measure(sentences: readonly RareSentence[]): Promise<number[][]> {
    const { width } = this;
    const texts = sentences.flatMap(({ text, rare }) => [
      text,
      ...rare.map(({ spans }) => replaced(text, spans, this.unknown)),
    ]);
    const vectors = new Float32Array(texts.length * width);
    await this.embedder.embed({ length: texts.length, get: (index) => texts[index] }, vectors);
    let row = 0;
    const next = (): Float32Array => vectors.subarray(row * width, ++row * width);
    return sentences.map(({ rare }) => {
      const whole = next();
      return rare.map(() => 1 / Math.max(this.minCosine, cosine(whole, next())));
    });
  }
}
