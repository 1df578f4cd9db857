// What Entity-BERT adds to a Hugging Face folder: one file, so that the names and their vectors cannot come apart.
import { join } from 'node:path';
import { InputError, KgError, type JobControl } from 'keplm/core';
import { withEncoderFiles, type Bert } from 'keplm/encoder';
import { SafetensorsFile, writeSafetensors } from 'keplm/engine';
import { EntityAttention } from './attention';
import { Lexicon } from './lexicon';

const FILE = 'entity-bert.safetensors';
/** The names as UTF-8, one a line. */
const NAMES = 'lexicon';

export function saveEntityAttention({ parameters, lexicon, share }: EntityAttention, folder: string): Promise<void> {
  const data = new TextEncoder().encode(lexicon.names.join('\n'));
  const weights = parameters.map((parameter) => [parameter.name, parameter] as const);
  return writeSafetensors(join(folder, FILE), [...weights, [NAMES, { data, shape: [data.length] }]], {
    share: String(share),
  });
}

/** What lies beside the weights of `source`, which is a folder, a run or a hub name. It is not yet installed. */
export function readEntityAttention(source: string, bert: Bert, control: JobControl): Promise<EntityAttention> {
  return withEncoderFiles(source, control, async (find) => {
    const path = await find(FILE);
    if (!path) {
      const remedy = 'Give a whole run of kg pretrain entity-bert, or fine-tune with --plain-encoder';
      throw new KgError('KG_NOT_FOUND', `The encoder "${source}" has no ${FILE}`, remedy);
    }
    return SafetensorsFile.use(path, async (file) => {
      const share = Number(file.metadata.share);
      if (!(share >= 0 && share <= 1))
        throw new InputError({ file: path }, 'it gives no share from 0 to 1', "Restore the model's own file");
      const names = new TextDecoder().decode(await file.read(NAMES, Uint8Array)).split('\n');
      const attention = new EntityAttention(bert, new Lexicon(names), share);
      for (const { name, data } of attention.parameters) await file.readInto(name, data);
      return attention;
    });
  });
}
