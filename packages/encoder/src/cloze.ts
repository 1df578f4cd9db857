import type * as tf from '@tensorflow/tfjs';
import { KgError, silentReporter, type JobControl } from 'keplm/core';
import { hostTensor, type Device, type Tensors } from 'keplm/engine';
import type { EncoderInputs } from './bert';
import type { Encoder } from './encoder';
import type { MaskedBatch } from './masked-lm';
import { packTightly } from './packing';
import type { AlignedTokens } from './tokenizer';

/** A sentence is its three parts in a row. A `[MASK]` in `after` is a further gap, which is hidden and not scored. */
export interface Cloze {
  before: string;
  answer: string;
  after: string;
}

export interface ClozeGuess {
  /** As the vocabulary spells it. */
  token: string;
  correct: boolean;
}

export interface ClozeOptions extends JobControl {
  /** [read, hidden]: what the head reads, in place of the encoder's last layer. */
  states?: (inputs: Tensors<EncoderInputs>, read: tf.Tensor) => tf.Tensor;
}

const BATCH_TOKENS = 512;
/** Each gap of a batch costs a row of logits over the whole vocabulary. */
const BATCH_GAPS = 48;

/** The place of the one token that is the answer, if there is one. Found in context, since a space may be part of it. */
function gapOf({ offsets }: AlignedTokens, { before, answer, after }: Cloze): number {
  const [start, end] = [before.length, before.length + answer.length];
  const inside = offsets.flatMap(([from, to], at) => (from < end && to > start ? [at] : []));
  const isAnswer = inside.length === 1 && (before + answer + after).slice(...offsets[inside[0]]).trim() === answer;
  return isAnswer ? inside[0] : -1;
}

/** The likeliest token for each gap, or undefined where the answer is not one ordinary token of the vocabulary. */
export async function guessClozes(
  device: Device,
  encoder: Encoder,
  clozes: readonly Cloze[],
  {
    reporter = silentReporter,
    signal,
    states = (inputs, read) => encoder.bert.encode(inputs, { read }),
  }: ClozeOptions = {},
): Promise<(ClozeGuess | undefined)[]> {
  const { bert, tokenizer, maskedLmHead: head } = encoder;
  if (!head?.isTrained || tokenizer.maskId === undefined)
    throw new KgError(
      'KG_UNSUPPORTED',
      'The encoder has no trained masked-LM head, so its guesses would be random',
      'Use a masked LM such as bert-base-cased, or train the head with kg pretrain mlm',
    );
  const mask = tokenizer.tokenOf(tokenizer.maskId);
  const sentences = await tokenizer.align(
    clozes.map(({ before, answer, after }) => before + answer + after.replaceAll('[MASK]', mask)),
    encoder.maxLength(),
  );
  const asked = sentences.flatMap((tokens, cloze) => {
    const gap = gapOf(tokens, clozes[cloze]);
    const answer = tokens.ids[gap];
    return gap < 0 || tokenizer.specialIds.has(answer)
      ? []
      : [{ cloze, gap, answer, ids: tokens.ids.with(gap, tokenizer.maskId!) }];
  });
  const length = asked.reduce((most, { ids }) => Math.max(most, ids.length), 1);
  const program = device.compile<Pick<MaskedBatch, 'inputs' | 'positions'>, 'logits'>(({ inputs, positions }) => ({
    logits: head.logits(states(inputs, positions)),
  }));
  const guesses = new Array<ClozeGuess | undefined>(clozes.length).fill(undefined);
  const progress = reporter.task('Probing', asked.length);
  let done = 0;
  try {
    for (const { packer, indexes } of packTightly(
      asked,
      { rows: Math.ceil(BATCH_TOKENS / length), length },
      BATCH_GAPS,
    )) {
      if (signal?.aborted) throw new KgError('KG_INTERRUPTED', 'Probing was interrupted', 'Run it again');
      const positions = hostTensor(new Int32Array(BATCH_GAPS));
      positions.data.set(indexes.map((index, slot) => packer.spans[slot].start + asked[index].gap));
      const { logits } = await program.run({ inputs: packer.inputs(), positions });
      indexes.forEach((index, slot) => {
        const row = logits.subarray(slot * bert.config.vocab_size);
        let best = 0;
        for (let id = 1; id < tokenizer.size; id++) if (row[id] > row[best]) best = id;
        guesses[asked[index].cloze] = { token: tokenizer.tokenOf(best), correct: best === asked[index].answer };
      });
      progress.update((done += indexes.length));
    }
  } finally {
    progress.finish();
    await program.dispose();
  }
  return guesses;
}
