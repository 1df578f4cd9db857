import { ownRange, type Random } from 'keplm/core';
import { maskTokens, Packer, type BatchShape, type MaskedBatch, type Tokenizer } from 'keplm/encoder';
import { hostTensor, type HostTensor } from 'keplm/engine';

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

/** Picks are padded to a multiple of this, so that shapes repeat. */
const PICK_GRAIN = 16;

function rowsOf({ inputs, positions, labels, weights }: MaskedBatch, from: number, to: number): MaskedBatch {
  const [rows, length] = inputs.tokenIds.shape;
  const cut = ({ data, shape }: HostTensor): HostTensor =>
    hostTensor(data.subarray((from * data.length) / rows, (to * data.length) / rows), shape.with(0, to - from));
  const picks = [...positions.data.keys()].filter(
    (pick) => weights.data[pick] > 0 && positions.data[pick] >= from * length && positions.data[pick] < to * length,
  );
  const slots = { length: PICK_GRAIN * (Math.ceil(picks.length / PICK_GRAIN) || 1) };
  const ofPicks = ({ data }: HostTensor, shift = 0): number[] =>
    Array.from(slots, (_, at) => (at < picks.length ? data[picks[at]] - shift : 0));
  return {
    inputs: Object.fromEntries(
      Object.entries(inputs).map(([name, feed]) => [name, cut(feed)]),
    ) as unknown as typeof inputs,
    positions: hostTensor(Int32Array.from(ofPicks(positions, from * length))),
    labels: hostTensor(Int32Array.from(ofPicks(labels))),
    weights: hostTensor(Float32Array.from(ofPicks(weights))),
  };
}

/** This rank's share of the rows of batches of one shape. */
export function ownMaskedText(batches: MaskedBatch[]): MaskedBatch[] {
  const rows = batches[0]?.inputs.tokenIds.shape[0] ?? 0;
  const [start, end] = ownRange(batches.length * rows);
  return batches.flatMap((batch, at) => {
    const [from, to] = [Math.max(0, start - at * rows), Math.min(rows, end - at * rows)];
    return from >= to ? [] : to - from === rows ? batch : rowsOf(batch, from, to);
  });
}
