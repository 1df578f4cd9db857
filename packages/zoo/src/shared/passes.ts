import type { Random, TextSpan } from 'keplm/core';
import {
  maskTokens,
  packAll,
  Packer,
  type BatchShape,
  type MaskedBatch,
  type Tokenizer,
  type Tokens,
} from 'keplm/encoder';
import type { LinkedSettings } from './steps';

export const passShapeOf = ({
  batchTokens,
  maxLength,
}: Pick<LinkedSettings, 'batchTokens' | 'maxLength'>): BatchShape => ({
  rows: Math.max(1, Math.round(batchTokens / maxLength)),
  length: maxLength,
});

export interface PackedWindows<Window> {
  packer: Packer;
  /** Token `i` of a window is at `offset + i` in the pass's rows laid end to end. */
  placed: { window: Window; offset: number }[];
}

/**
 * Packs windows into passes of this shape, at most `slots` to a pass. Rows that would stay empty are left out, which
 * makes only a few more shapes. Size other feeds by `packer.shape` alone, so that they make no more.
 */
export function packWindows<Window extends Tokens>(
  windows: readonly Window[],
  shape: BatchShape,
  slots?: number,
): PackedWindows<Window>[] {
  return Array.from(packAll(windows, shape, slots), ({ packer: { spans }, indexes }) => {
    const rows = 1 + Math.floor(Math.max(...spans.map(({ start }) => start)) / shape.length);
    const packer = new Packer({ rows, length: shape.length });
    for (const index of indexes) packer.add(windows[index]);
    return { packer, placed: indexes.map((index, at) => ({ window: windows[index], offset: packer.spans[at].start })) };
  });
}

/** `maskTokens`, which never picks from `spared`. Those are places in the pass. */
export function maskOutside(
  packer: Packer,
  spared: readonly TextSpan[],
  tokenizer: Tokenizer,
  random: Random,
): MaskedBatch {
  const isSpared = new Uint8Array(packer.shape.rows * packer.shape.length);
  for (const { start, end } of spared) isSpared.fill(1, start, end);
  // Special tokens are never picked, so the spared ones pose as such.
  const posing = new Packer(packer.shape);
  packer.texts.forEach((text, at) => {
    const { start } = packer.spans[at];
    posing.add({ ...text, ids: text.ids.map((id, token) => (isSpared[start + token] ? tokenizer.maskId! : id)) });
  });
  const batch = maskTokens(posing, tokenizer, random);
  packer.texts.forEach(({ ids }, at) => {
    const { start } = packer.spans[at];
    ids.forEach((id, token) => {
      if (isSpared[start + token]) batch.inputs.tokenIds.data[start + token] = id;
    });
  });
  return batch;
}
