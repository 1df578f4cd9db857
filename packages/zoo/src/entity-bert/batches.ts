import type { Document, Random } from 'keplm/core';
import { maskTokens, packTightly, type MaskedBatch, type Packer, type Tokenizer } from 'keplm/encoder';
import { hostTensor, type HostTensor } from 'keplm/engine';
import { averageOver, paddedIndexes, paddedWeights, passShapeOf, type LinkedSettings } from '../shared';
import { packedNames } from './attention';
import { NO_NAME, type Lexicon } from './lexicon';

export interface EntityBertBatch {
  masked: MaskedBatch;
  /** [rows * length]: each token's name, found before any was hidden. */
  names: HostTensor<Int32Array>;
  /** The distinct names that a token's own is told from. They include all those of the pass. */
  candidates: HostTensor<Int32Array>;
  /** Each [slots], for the tokens that have a name: their place, their name's among the candidates, their weight. */
  positions: HostTensor<Int32Array>;
  labels: HostTensor<Int32Array>;
  weights: HostTensor<Float32Array>;
}

export interface BatchSource {
  lexicon: Lexicon;
  tokenizer: Tokenizer;
  settings: Pick<LinkedSettings, 'maxLength' | 'batchTokens'>;
}

/** The slots for named tokens come in this many sizes for each shape. */
const SLOT_SIZES = 4;

/** The whole lexicon, unless it has more names than a pass has tokens. */
export function candidateCount({ lexicon, settings }: BatchSource): number {
  const { rows, length } = passShapeOf(settings);
  return Math.min(lexicon.names.length, rows * length);
}

export async function namedWindows(
  documents: readonly Document[],
  { lexicon, tokenizer, settings }: BatchSource,
): Promise<{ ids: number[]; names: number[] }[]> {
  const texts = documents.map(({ text }) => text);
  return (await tokenizer.align(texts, settings.maxLength)).map(({ ids, offsets }, at) => {
    const spans = offsets.map(([start, end]) => ({ start, end }));
    return { ids, names: lexicon.match(texts[at], ids, spans, tokenizer) };
  });
}

function passOf(packer: Packer, names: HostTensor<Int32Array>, source: BatchSource, random: Random): EntityBertBatch {
  const positions = [...names.data.keys()].filter((at) => names.data[at] !== NO_NAME);
  const places = new Map<number, number>();
  const placeOf = (name: number): number => places.get(name) ?? places.set(name, places.size).size - 1;
  const labels = positions.map((at) => placeOf(names.data[at]));
  for (const count = candidateCount(source); places.size < count;)
    placeOf(1 + random.below(source.lexicon.names.length));
  const step = Math.ceil(names.data.length / SLOT_SIZES);
  const slots = step * Math.max(1, Math.ceil(positions.length / step));
  return {
    masked: maskTokens(packer, source.tokenizer, random),
    names,
    candidates: hostTensor(Int32Array.from(places.keys())),
    positions: paddedIndexes(positions, slots),
    labels: paddedIndexes(labels, slots),
    weights: paddedWeights(positions.length, slots),
  };
}

/** The passes of one step. Each of their two losses adds up to a mean over the step. */
export async function buildPasses(
  documents: readonly Document[],
  source: BatchSource,
  random: Random,
): Promise<EntityBertBatch[]> {
  const windows = await namedWindows(documents, source);
  const passes = Array.from(packTightly(windows, passShapeOf(source.settings)), ({ packer, indexes }) => {
    const names = indexes.map((at) => windows[at].names);
    return passOf(packer, packedNames(packer, names), source, random);
  });
  averageOver(passes.map(({ masked }) => masked.weights));
  averageOver(passes.map(({ weights }) => weights));
  return passes;
}
