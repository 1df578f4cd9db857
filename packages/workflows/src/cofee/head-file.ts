// CoFEE's start and end layer lies beside its encoder's weights, for `kg finetune tag --head mrc` to start from.
import { silentReporter, type JobControl } from 'keplm/core';
import { readEncoderConfig, type Module } from 'keplm/encoder';
import type { TaskModel } from 'keplm/tasks';
import { SideFile } from 'keplm/zoo';

export const COFEE_PARTS = 'cofee';
const HEAD_FILE = new SideFile('mrc_head.safetensors', 'Copy its whole folder');

export const saveHead = (head: Module, folder: string): Promise<void> => HEAD_FILE.write(folder, head);

/** Does nothing unless the head is `mrc` and the encoder CoFEE's. */
export async function startFromCofeeHead(
  { task, backbone, settings }: TaskModel,
  encoder: string,
  control: JobControl,
): Promise<void> {
  const { reporter = silentReporter } = control;
  if (settings.head !== 'mrc' || (await readEncoderConfig(encoder, control)).keplm_parts !== COFEE_PARTS) return;
  if (backbone.width !== backbone.encoder.bert.config.hidden_size)
    return reporter.message("CoFEE's head does not fit the wider states of this backbone, so a new one is trained.");
  await HEAD_FILE.read(encoder, control, () => task.head);
  reporter.message("The head starts from CoFEE's.");
}
