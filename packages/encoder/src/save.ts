import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { writeAtomically, writeSafetensors, type StoredTensor } from 'keplm/engine';
import { ARCHITECTURES } from './config';
import type { Encoder } from './encoder';
import { maskedLmName } from './weights/names';

export interface ModelFolder {
  /** In float32. */
  tensors: Iterable<readonly [name: string, StoredTensor]>;
  config: Record<string, unknown>;
  /** The other files, by name. */
  texts: Record<string, string>;
}

export async function writeModelFolder(folder: string, { tensors, config, texts }: ModelFolder): Promise<void> {
  await mkdir(folder, { recursive: true });
  await writeSafetensors(join(folder, 'model.safetensors'), tensors, { format: 'pt' });
  const fields = {
    ...config,
    // transformers rounds the weights to the type that is named here.
    dtype: 'float32',
    torch_dtype: undefined,
    tie_word_embeddings: true,
    _name_or_path: undefined,
  };
  // The config comes last: a folder that has one is whole.
  const files = { ...texts, 'config.json': `${JSON.stringify(fields, null, 2)}\n` };
  for (const [name, text] of Object.entries(files)) await writeAtomically(join(folder, name), [text]);
}

/** Writes a Hugging Face folder in float32: a masked LM if the encoder has that head, and otherwise a bare model. */
export function saveEncoder(encoder: Encoder, folder: string): Promise<void> {
  const { bert, maskedLmHead, tokenizer } = encoder;
  const storedName = (name: string): string => (maskedLmHead ? maskedLmName(name, bert.config) : name);
  const architecture = ARCHITECTURES[bert.config.model_type] + (maskedLmHead ? 'ForMaskedLM' : 'Model');
  return writeModelFolder(folder, {
    tensors: encoder.parameters.map((parameter) => [storedName(parameter.name), parameter] as const),
    config: { ...bert.config, architectures: [architecture] },
    texts: tokenizer.files,
  });
}
