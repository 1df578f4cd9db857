// A method's own parameters lie in a file beside the encoder's, so that the folder stays a plain Hugging Face model.
import { join } from 'node:path';
import { KgError, type JobControl } from 'keplm/core';
import { withEncoderFiles, type Module } from 'keplm/encoder';
import { SafetensorsFile, writeSafetensors, type StoredTensor } from 'keplm/engine';

export class SideFile {
  /** `remedy` is for an encoder that lacks it. */
  constructor(
    private readonly name: string,
    private readonly remedy: string,
  ) {}

  write(
    folder: string,
    { parameters }: Module,
    others: [name: string, tensor: StoredTensor][] = [],
    metadata?: Record<string, string>,
  ): Promise<void> {
    const tensors = parameters.map((parameter) => [parameter.name, parameter] as const);
    return writeSafetensors(join(folder, this.name), [...tensors, ...others], metadata);
  }

  /** Fills the module that `make` gives. `source` is a folder, a run or a hub name. */
  read<Parts extends Module>(
    source: string,
    control: JobControl,
    make: (file: SafetensorsFile) => Parts | Promise<Parts>,
  ): Promise<Parts> {
    return withEncoderFiles(source, control, async (find) => {
      const path = await find(this.name);
      if (!path) throw new KgError('KG_NOT_FOUND', `The encoder "${source}" has no ${this.name}`, this.remedy);
      return SafetensorsFile.use(path, async (file) => {
        const parts = await make(file);
        for (const { name, data } of parts.parameters) await file.readInto(name, data);
        return parts;
      });
    });
  }
}
