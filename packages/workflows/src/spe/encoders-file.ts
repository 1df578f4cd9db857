// The span encoders lie in a file of their own, so that the folder stays a plain BERT.
import type { JobControl } from 'keplm/core';
import type { Encoder } from 'keplm/encoder';
import { SpanEncoders } from 'keplm/tasks';
import { SideFile, SPAN_ENCODERS_NAME } from 'keplm/zoo';

/** The config's `keplm_parts`, where the folder has the file. */
export const SPE_PARTS = 'spe';
const FILE = new SideFile(
  'span_encoders.safetensors',
  'Give a whole run of kg pretrain spe, or fine-tune with --plain-encoder',
);

export const hasSpanEncoders = (config: Record<string, unknown>): boolean => config.keplm_parts === SPE_PARTS;

export const writeSpanEncoders = (encoders: SpanEncoders, folder: string): Promise<void> =>
  FILE.write(folder, encoders);

/** `encoder` was loaded from `source`. */
export const readSpanEncoders = (source: string, { bert }: Encoder, control: JobControl): Promise<SpanEncoders> =>
  FILE.read(source, control, () => new SpanEncoders(SPAN_ENCODERS_NAME, bert.config.hidden_size, 0));
