import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import { KgError, type JobControl } from 'keplm/core';
import { encoderToOnnx, loadEncoder } from 'keplm/encoder';
import { writeAtomically } from 'keplm/engine';

export interface ExportOnnxOptions extends JobControl {
  /** A hub name, a Hugging Face folder or a run. */
  encoder: string;
  /** The file to write. */
  out: string;
  /** Replace the file if it exists. */
  overwrite?: boolean;
}

export interface ExportedOnnx {
  file: string;
  bytes: number;
  inputs: string[];
  /** The most tokens in a row. */
  maxLength: number;
}

/** Writes an encoder, without its heads, as one ONNX file for any batch size and length. */
export async function exportOnnx(options: ExportOnnxOptions): Promise<ExportedOnnx> {
  const { out, overwrite } = options;
  if (existsSync(out) && !overwrite)
    throw new KgError('KG_EXISTS', `${out} already exists`, 'Give a new file as --out, or replace it with --overwrite');
  const encoder = await loadEncoder(options.encoder, options);
  const { bytes, inputs } = encoderToOnnx(encoder.bert);
  await mkdir(dirname(out), { recursive: true });
  await writeAtomically(out, [bytes]);
  return { file: out, bytes: bytes.length, inputs, maxLength: encoder.maxLength() };
}
