import { InputError, KgError, type JobControl } from 'keplm/core';
import {
  loadEncoder,
  readJson,
  withEncoderFiles,
  withModelTensors,
  type Encoder,
  type ModelTensors,
} from 'keplm/encoder';
import type { Parameter } from 'keplm/engine';
import { Luke, type LukeConfig } from './model';
import { EntityVocabulary, SPECIAL_ENTITIES } from './vocabulary';

export const ENTITY_VOCABULARY_FILE = 'entity_vocab.json';
const ENTITY_TENSORS = /entity_(embeddings|predictions)\.|\.[we]2[we]_query\./;
/** What transformers assumes for a field that a config leaves out. */
const USUAL = { entity_vocab_size: 500_000, entity_emb_size: 256, use_entity_aware_attention: true };

export const isLuke = (config: Record<string, unknown>): boolean => config.model_type === 'luke';

/** The words' side of any encoder, for a caller that reads the entities' side if there is one. */
export const loadWords = (name: string, control?: JobControl): Promise<Encoder> =>
  loadEncoder(name, control, ENTITY_TENSORS);

function vocabularyOf(entries: object, size: number, file: string): EntityVocabulary {
  const invalid = (problem: string): InputError => new InputError({ file }, problem, "Use the model's own file");
  const rows = new Map<string, number>(Object.entries(entries));
  for (const [title, row] of rows)
    if (!(Number.isInteger(row) && row >= 0 && row < size))
      throw invalid(`${JSON.stringify(title)} has row ${JSON.stringify(row)}, and the entity table has ${size} rows`);
  const absent = SPECIAL_ENTITIES.find((title) => !rows.has(title));
  if (absent) throw invalid(`it has no ${absent} entity`);
  return new EntityVocabulary(rows, size);
}

/** Undefined for a model that is no LUKE. */
export function readLukeConfig(name: string, control: JobControl): Promise<LukeConfig | undefined> {
  return withEncoderFiles(name, control, async (find) => {
    const configFile = await find('config.json');
    const config = { ...USUAL, ...(await readJson(configFile)) };
    if (!isLuke(config)) return undefined;
    for (const field of ['entity_vocab_size', 'entity_emb_size'] as const) {
      if (Number.isInteger(config[field]) && config[field] > 0) continue;
      const problem = `${field} cannot be ${JSON.stringify(config[field])}`;
      throw new InputError({ file: configFile! }, problem, "Restore the model's own file");
    }
    // transformers 5 writes the vocabulary into the tokenizer's config.
    const own = await find(ENTITY_VOCABULARY_FILE);
    const file = own ?? (await find('tokenizer_config.json'));
    const entries = own ? await readJson(own) : (await readJson(file)).entity_vocab;
    if (!entries) {
      const remedy = "Copy it from the model's source, or read the words alone with --plain-encoder";
      throw new KgError('KG_NOT_FOUND', `The encoder "${name}" has no ${ENTITY_VOCABULARY_FILE}`, remedy);
    }
    return {
      vocabulary: vocabularyOf(entries, config.entity_vocab_size, file!),
      entityWidth: config.entity_emb_size,
      entityAware: config.use_entity_aware_attention,
    };
  });
}

/** Fills the rows whose titles both vocabularies have. The others keep their values. */
async function readByTitle(
  tensors: ModelTensors,
  parameter: Parameter,
  [stored, own]: [EntityVocabulary, EntityVocabulary],
): Promise<void> {
  const { name, width } = parameter;
  const data = new Float32Array(stored.size * width);
  const isFinite = (): boolean => data.every(Number.isFinite);
  await tensors.read([{ name, shape: parameter.shape.with(0, stored.size), data, isFinite }]);
  for (const [title, row] of own.rows) {
    const from = stored.rows.get(title);
    if (from !== undefined) parameter.data.set(data.subarray(from * width, (from + 1) * width), row * width);
  }
}

/** Reads the entities' side from a folder with this vocabulary, and whichever of the `optional` parameters it has. */
export function readEntityWeights(
  name: string,
  stored: EntityVocabulary,
  luke: Luke,
  optional: readonly Parameter[],
  control: JobControl,
): Promise<void> {
  return withModelTensors(name, control, async (tensors) => {
    for (const parameter of [...luke.parameters, ...optional.filter(({ name }) => tensors.unread.has(name))]) {
      if (parameter !== luke.table && parameter !== luke.head?.bias) await tensors.read([parameter]);
      else await readByTitle(tensors, parameter, [stored, luke.config.vocabulary]);
    }
  });
}

/**
 * A LUKE folder, run or hub model, ready for fine-tuning: with four queries if its config asks for them, and no entity
 * head. Only the entities of `kept` stay in the table, which by default are all.
 */
export async function loadLuke(name: string, control: JobControl = {}, kept?: EntityVocabulary): Promise<Luke> {
  const stored = await readLukeConfig(name, control);
  if (!stored)
    throw new KgError('KG_MISMATCH', `The encoder "${name}" is no LUKE model`, 'Make one with kg pretrain luke');
  const luke = new Luke(await loadWords(name, control), { ...stored, vocabulary: kept ?? stored.vocabulary });
  await readEntityWeights(name, stored.vocabulary, luke, stored.entityAware ? luke.addEntityQueries() : [], control);
  return luke;
}
