import { KgError, type Random, type Reporter } from 'keplm/core';
import type { Parameter } from 'keplm/engine';
import { Bert } from './bert';
import { BERT_BASE, firstPosition, type EncoderConfig } from './config';
import { MaskedLmHead } from './masked-lm';
import { parametersOf, randomize, type Linear, type Module } from './modules';
import type { Tokenizer } from './tokenizer';

/** A new head has far more to learn than the pretrained layers under it. */
const NEW_HEAD_RATE_SCALE = 10;
/** Two special tokens, and one of the text. */
const SHORTEST_LENGTH = 3;

/** For AdamW: 2e-4 at MiniLM's width. A wider model takes smaller steps. */
export const usualLearningRate = (hidden: number): number =>
  Number((2e-4 * (384 / hidden) ** (hidden > 384 ? 2 : 1)).toPrecision(2));

/** What a Hugging Face folder holds. */
export class Encoder implements Module {
  maskedLmHead?: MaskedLmHead;
  /** Never used or trained here. It is saved again, so that transformers need not make up a random one. */
  pooler?: Linear;

  constructor(
    readonly bert: Bert,
    readonly tokenizer: Tokenizer,
  ) {}

  /** With random weights. Sizes that are not given are BERT-base's. */
  static create(tokenizer: Tokenizer, sizes: Partial<EncoderConfig>, random: Random): Encoder {
    const bert = new Bert({ ...BERT_BASE, vocab_size: tokenizer.size, ...sizes });
    randomize(bert, random);
    return new Encoder(bert, tokenizer);
  }

  get parameters(): Parameter[] {
    return parametersOf(this.bert, this.maskedLmHead, this.pooler);
  }

  /** The encoder's own head, or else a new one, which is announced. */
  ensureMaskedLmHead(random: Random, reporter: Reporter): MaskedLmHead {
    if (this.tokenizer.maskId === undefined)
      throw new KgError('KG_UNSUPPORTED', "The encoder's vocabulary has no mask token", 'Use another encoder');
    if (!this.maskedLmHead) {
      reporter.message('The encoder has no masked-LM head, so a new one was made, tied to its word table.');
      this.maskedLmHead = new MaskedLmHead(this.bert);
      randomize(this.maskedLmHead, random);
      for (const parameter of this.maskedLmHead.parameters) parameter.rateScale = NEW_HEAD_RATE_SCALE;
    }
    return this.maskedLmHead;
  }

  /** The length in tokens to cut texts to: the one asked for, or else `usual` as far as the encoder allows. */
  maxLength(asked?: number, usual = Infinity): number {
    const most = this.bert.config.max_position_embeddings - firstPosition(this.bert.config);
    if (asked === undefined) return Math.min(usual, most);
    if (asked >= SHORTEST_LENGTH && asked <= most) return asked;
    throw new KgError(
      'KG_USAGE',
      `This encoder cannot read texts of ${asked} tokens`,
      `Give a --max-length from ${SHORTEST_LENGTH} to ${most}`,
    );
  }
}
