// CoFEE's start and end layer lies beside its encoder's weights, for `kg finetune tag --head mrc` to start from.
import { join } from 'node:path';
import { KgError, silentReporter, type JobControl } from 'keplm/core';
import { readEncoderConfig, withEncoderFiles, type Module } from 'keplm/encoder';
import { SafetensorsFile, writeSafetensors } from 'keplm/engine';
import type { TaskModel } from 'keplm/tasks';

export const COFEE_PARTS = 'cofee';
const HEAD_FILE = 'mrc_head.safetensors';

export const saveHead = ({ parameters }: Module, folder: string): Promise<void> =>
  writeSafetensors(
    join(folder, HEAD_FILE),
    parameters.map((parameter) => [parameter.name, parameter] as const),
  );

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
  await withEncoderFiles(encoder, control, async (find) => {
    const path = await find(HEAD_FILE);
    if (!path)
      throw new KgError('KG_NOT_FOUND', `The CoFEE encoder "${encoder}" has no ${HEAD_FILE}`, 'Copy its whole folder');
    await SafetensorsFile.use(path, async (file) => {
      for (const { name, data } of task.head.parameters) await file.readInto(name, data);
    });
  });
  reporter.message("The head starts from CoFEE's.");
}
