import type { Random } from 'keplm/core';
import { maskTokens, Packer, type BatchShape, type MaskedBatch, type Tokenizer } from 'keplm/encoder';

const USUAL_CHARACTERS_PER_TOKEN = 4;
/** Texts tried for each row, at the least. */
const TRIES_PER_ROW = 4;

/** A text too long for a row starts at a random word, so that all of it is read in time. */
function passageOf(text: string, length: number, random: Random): string {
  if (text.length <= USUAL_CHARACTERS_PER_TOKEN * length) return text;
  const start = random.below(text.length) - length;
  return start <= 0 ? text : text.slice(start).replace(/^\S{0,20}\s/, '');
}

/** Fills a batch with passages of the texts that `drawText` gives, and masks it. */
export async function drawMaskedText(
  drawText: (random: Random) => string,
  tokenizer: Tokenizer,
  shape: BatchShape,
  random: Random,
): Promise<MaskedBatch> {
  const packer = new Packer(shape);
  for (let fitting = true; fitting;) {
    const passages = Array.from({ length: TRIES_PER_ROW * shape.rows }, () =>
      passageOf(drawText(random), shape.length, random),
    );
    fitting = (await tokenizer.encode(passages, shape.length)).map((tokens) => packer.add(tokens)).every(Boolean);
  }
  return maskTokens(packer, tokenizer, random);
}
