import * as tf from '@tensorflow/tfjs';
import type { Random } from 'keplm/core';
import { crossEntropy, gelu, hostTensor, linear, Parameter, type HostTensor, type Tensors } from 'keplm/engine';
import type { Bert, EncoderInputs } from './bert';
import { LayerNorm, Linear, parametersOf, type Module } from './modules';
import { packTightly, type BatchShape, type Packer } from './packing';
import type { AlignedTokens, Tokenizer, Tokens } from './tokenizer';

const PICKED_SHARE = 0.15;
/** A length in tokens that no passage reaches. */
const UNCUT = 2 ** 20;

/** Texts with some tokens hidden. The other fields are each [picks], a number that the batch's shape fixes. */
export interface MaskedBatch {
  inputs: EncoderInputs;
  positions: HostTensor<Int32Array>;
  labels: HostTensor<Int32Array>;
  /** Of each pick in the mean loss: 0 for those that only fill the shape. */
  weights: HostTensor<Float32Array>;
}

/** What can be hidden together, as positions in the batch: single tokens, or the words of texts that know theirs. */
function unitsOf({ spans, texts }: Packer, tokenizer: Tokenizer): number[][] {
  const units: number[][] = [];
  texts.forEach(({ ids, words }, text) => {
    let word: number | null | undefined;
    ids.forEach((id, at) => {
      if (tokenizer.specialIds.has(id)) return;
      if (!words || words[at] !== word) units.push([]);
      units.at(-1)!.push(spans[text].start + at);
      word = words?.[at];
    });
  });
  return units;
}

/**
 * Picks 15% of the ordinary tokens, as whole words if the texts have `words`. Of those, 80% become the mask token, 10% a
 * random one, and 10% stay.
 */
export function maskTokens(packer: Packer, tokenizer: Tokenizer, random: Random): MaskedBatch {
  const inputs = packer.inputs();
  const ids = inputs.tokenIds.data;
  const units = random.shuffle(unitsOf(packer, tokenizer));
  const wanted = Math.ceil(PICKED_SHARE * units.flat().length);
  const slots = Math.ceil(PICKED_SHARE * ids.length);
  const [positions, labels] = [0, 1].map(() => hostTensor(new Int32Array(slots)));
  let picks = 0;
  for (const unit of units) {
    // A short text may have no word as short as its share.
    if (picks + unit.length > (picks === 0 ? slots : wanted)) continue;
    const draw = random.next();
    for (const position of unit) {
      positions.data[picks] = position;
      labels.data[picks++] = ids[position];
      if (draw < 0.9) ids[position] = draw < 0.8 ? tokenizer.maskId! : random.below(tokenizer.size);
    }
  }
  return { inputs, positions, labels, weights: hostTensor(new Float32Array(slots).fill(1 / picks, 0, picks)) };
}

/** Splits a text into even pieces of at most `length` tokens, each with the special tokens of the whole around it. */
function piecesOf({ ids, words }: AlignedTokens, length: number): Tokens[] {
  const [start, end] = [words.findIndex((word) => word !== null), words.findLastIndex((word) => word !== null) + 1];
  if (ids.length <= length) return [{ ids, words }];
  const count = Math.ceil((end - start) / (length - (ids.length - (end - start))));
  const bound = (piece: number): number => start + Math.floor((piece * (end - start)) / count);
  return Array.from({ length: count }, (_, piece) => {
    const kept = (_: unknown, at: number): boolean =>
      at < start || at >= end || (at >= bound(piece) && at < bound(piece + 1));
    return { ids: ids.filter(kept), words: words.filter(kept) };
  });
}

/** Masks all of the passages, in passes no larger than `shape`. The passes' losses add up to the picks' mean. */
export async function maskPassages(
  passages: readonly string[],
  tokenizer: Tokenizer,
  shape: BatchShape,
  random: Random,
  wholeWord = false,
): Promise<{ passes: MaskedBatch[]; picks: number }> {
  const pieces = (await tokenizer.align(passages, UNCUT)).flatMap((tokens) => piecesOf(tokens, shape.length));
  const packed = packTightly(wholeWord ? pieces : pieces.map(({ ids }) => ({ ids })), shape);
  const passes = Array.from(packed, ({ packer }) => maskTokens(packer, tokenizer, random));
  const counts = passes.map(({ weights }) => weights.data.filter(Boolean).length);
  const picks = counts.reduce((sum, count) => sum + count, 0);
  passes.forEach(({ weights }, pass) => weights.data.fill(1 / picks, 0, counts[pass]));
  return { passes, picks };
}

/** Predicts hidden tokens. Its output matrix is the encoder's word table, which `parameters` leaves out. */
export class MaskedLmHead implements Module {
  readonly parameters: Parameter[];
  private readonly dense: Linear;
  private readonly norm: LayerNorm;
  private readonly bias: Parameter;

  constructor(private readonly bert: Bert) {
    const { hidden_size: hidden, layer_norm_eps: epsilon, vocab_size: words } = bert.config;
    this.dense = new Linear('cls.predictions.transform.dense', hidden, hidden);
    this.norm = new LayerNorm('cls.predictions.transform', hidden, epsilon);
    this.bias = new Parameter('cls.predictions.bias', [words]);
    this.parameters = [...parametersOf(this.dense, this.norm), this.bias];
  }

  /** Biases start at zero, here and in transformers, and the first update moves them. */
  get isTrained(): boolean {
    return [this.bias, this.dense.parameters[1]].some(({ data }) => data.some(Boolean));
  }

  /** [picks, hidden] to [picks, vocabulary]. */
  logits(states: tf.Tensor): tf.Tensor {
    return linear(this.norm.apply(gelu(this.dense.apply(states))), this.bert.words.read(), this.bias.read());
  }

  /** The mean cross-entropy of the picks. `states` [picks, hidden] is for a method that runs the encoder its own way. */
  loss(batch: Tensors<MaskedBatch>, states = this.bert.encode(batch.inputs, { read: batch.positions })): tf.Tensor {
    return tf.sum(tf.mul(crossEntropy(this.logits(states), batch.labels), batch.weights));
  }
}
