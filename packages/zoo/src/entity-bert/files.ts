// What Entity-BERT adds to a Hugging Face folder: one file, so that the names and their vectors cannot come apart.
import { InputError, type JobControl } from 'keplm/core';
import type { Bert } from 'keplm/encoder';
import { SideFile } from '../shared';
import { EntityAttention } from './attention';
import { Lexicon } from './lexicon';

const FILE = new SideFile(
  'entity-bert.safetensors',
  'Give a whole run of kg pretrain entity-bert, or fine-tune with --plain-encoder',
);
/** The names as UTF-8, one a line. */
const NAMES = 'lexicon';

export function saveEntityAttention(attention: EntityAttention, folder: string): Promise<void> {
  const data = new TextEncoder().encode(attention.lexicon.names.join('\n'));
  return FILE.write(folder, attention, [[NAMES, { data, shape: [data.length] }]], { share: String(attention.share) });
}

/** What lies beside the weights of `source`, which is a folder, a run or a hub name. It is not yet installed. */
export function readEntityAttention(source: string, bert: Bert, control: JobControl): Promise<EntityAttention> {
  return FILE.read(source, control, async (file) => {
    const share = Number(file.metadata.share);
    if (!(share >= 0 && share <= 1))
      throw new InputError({ file: file.path }, 'it gives no share from 0 to 1', "Restore the model's own file");
    const names = new TextDecoder().decode(await file.read(NAMES, Uint8Array)).split('\n');
    return new EntityAttention(bert, new Lexicon(names), share);
  });
}
