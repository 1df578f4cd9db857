import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { writeAtomically, writeSafetensors } from 'keplm/engine';
import { ARCHITECTURES } from './config';
import type { Encoder } from './encoder';
import { maskedLmName } from './weights/names';

/** Writes a Hugging Face folder in float32: a masked LM if the encoder has that head, and otherwise a bare model. */
export async function saveEncoder(encoder: Encoder, folder: string): Promise<void> {
  const { bert, maskedLmHead, tokenizer } = encoder;
  await mkdir(folder, { recursive: true });
  const storedName = (name: string): string => (maskedLmHead ? maskedLmName(name, bert.config) : name);
  await writeSafetensors(
    join(folder, 'model.safetensors'),
    encoder.parameters.map((parameter) => [storedName(parameter.name), parameter] as const),
    { format: 'pt' },
  );
  const config = {
    ...bert.config,
    architectures: [ARCHITECTURES[bert.config.model_type] + (maskedLmHead ? 'ForMaskedLM' : 'Model')],
    // transformers rounds the weights to the type that is named here.
    dtype: 'float32',
    torch_dtype: undefined,
    tie_word_embeddings: true,
    _name_or_path: undefined,
  };
  // The config comes last: a folder that has one is whole.
  const texts = { ...tokenizer.files, 'config.json': `${JSON.stringify(config, null, 2)}\n` };
  for (const [name, text] of Object.entries(texts)) await writeAtomically(join(folder, name), [text]);
}
