// The span encoders lie in a file of their own, so that the folder stays a plain BERT.
import { join } from 'node:path';
import { KgError, type JobControl } from 'keplm/core';
import { withEncoderFiles, type Encoder } from 'keplm/encoder';
import { SafetensorsFile, writeSafetensors } from 'keplm/engine';
import { SpanEncoders } from 'keplm/tasks';
import { SPAN_ENCODERS_NAME } from 'keplm/zoo';

/** The config's `keplm_parts`, where the folder has the file. */
export const SPE_PARTS = 'spe';
const FILE = 'span_encoders.safetensors';

export const hasSpanEncoders = (config: Record<string, unknown>): boolean => config.keplm_parts === SPE_PARTS;

export function writeSpanEncoders({ parameters }: SpanEncoders, folder: string): Promise<void> {
  const tensors = parameters.map((parameter) => [parameter.name, parameter] as const);
  return writeSafetensors(join(folder, FILE), tensors);
}

/** `encoder` was loaded from `source`. */
export function readSpanEncoders(source: string, { bert }: Encoder, control: JobControl): Promise<SpanEncoders> {
  return withEncoderFiles(source, control, async (find) => {
    const path = await find(FILE);
    if (!path) {
      const remedy = 'Give a whole run of kg pretrain spe, or fine-tune with --plain-encoder';
      throw new KgError('KG_NOT_FOUND', `The encoder "${source}" has no ${FILE}`, remedy);
    }
    const encoders = new SpanEncoders(SPAN_ENCODERS_NAME, bert.config.hidden_size, 0);
    await SafetensorsFile.use(path, async (file) => {
      for (const { name, data } of encoders.parameters) await file.readInto(name, data);
    });
    return encoders;
  });
}
