import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { InputError, KgError, type JobControl } from 'keplm/core';
import { SafetensorsFile, type Parameter } from 'keplm/engine';
import { Bert } from './bert';
import { checkConfig, type EncoderConfig } from './config';
import { Encoder } from './encoder';
import { HUB_NAME, HubModel } from './hub';
import { MaskedLmHead } from './masked-lm';
import { Linear } from './modules';
import { Tokenizer, type TokenizerFiles } from './tokenizer';

const REQUIRED_FILES = ['config.json', 'tokenizer.json', 'model.safetensors'];
const TOKENIZER_EXTRAS = ['tokenizer_config.json', 'special_tokens_map.json'];
const RESTORE = 'Download or copy the file again';

/** The folder of `kg pretrain`'s run that holds its encoder. */
const RUN_ENCODER_FOLDER = 'encoder';

// TextDecoder drops the byte-order mark that some editors add.
const readText = async (path: string): Promise<string> => new TextDecoder().decode(await readFile(path));

function requireFile(folder: string, file: string, name: string): string {
  if (existsSync(join(folder, file))) return join(folder, file);
  throw new KgError(
    'KG_NOT_FOUND',
    `The encoder "${name}" has no ${file}`,
    `Give a run that trained an encoder, or a Hugging Face model with ${REQUIRED_FILES.join(', ')}; save_pretrained in transformers writes them`,
  );
}

async function readConfig(folder: string, name: string): Promise<EncoderConfig> {
  const file = requireFile(folder, 'config.json', name);
  const text = await readText(file);
  let fields: Record<string, unknown>;
  try {
    fields = { ...JSON.parse(text) };
  } catch (cause) {
    throw new InputError({ file }, 'this is not JSON, or it is cut off', RESTORE, { cause });
  }
  return checkConfig(fields, file, name);
}

async function readTokenizer(folder: string, name: string, { vocab_size: rows }: EncoderConfig): Promise<Tokenizer> {
  const file = requireFile(folder, 'tokenizer.json', name);
  const files: TokenizerFiles = { 'tokenizer.json': await readText(file) };
  for (const extra of TOKENIZER_EXTRAS)
    if (existsSync(join(folder, extra))) files[extra] = await readText(join(folder, extra));
  let tokenizer: Tokenizer;
  try {
    tokenizer = new Tokenizer(files);
  } catch (cause) {
    throw new InputError({ file }, 'this is not a tokenizer, or it is cut off', RESTORE, { cause });
  }
  if (tokenizer.size > rows)
    throw new InputError(
      { file },
      `it has ${tokenizer.size} tokens, and the model only ${rows}`,
      "Use the model's own tokenizer",
    );
  return tokenizer;
}

/** A model with a head puts `bert.` before the encoder's names, and old ones call LayerNorm's weights gamma and beta. */
const plainName = (stored: string): string =>
  stored
    .replace(/^bert\./, '')
    .replace(/\.gamma$/, '.weight')
    .replace(/\.beta$/, '.bias');

/** Position numbers, and second names for the weights that the masked-LM head shares. */
const REDUNDANT = /position_ids$|^cls\.predictions\.decoder\./;

async function readParameter(file: SafetensorsFile, stored: string, parameter: Parameter): Promise<void> {
  const { dtype, shape } = file.entry(stored);
  const invalid = (problem: string, remedy: string): InputError =>
    new InputError({ file: file.path }, `the tensor "${stored}" ${problem}`, remedy);
  if (dtype !== 'F32') throw invalid(`is ${dtype}, and only F32 is supported`, 'Save the model in float32');
  if (shape.join() !== parameter.shape.join())
    throw invalid(
      `is ${shape.join(' × ')}, and config.json says ${parameter.shape.join(' × ')}`,
      'Check that both files belong to one model',
    );
  await file.readInto(stored, parameter.data);
  if (!parameter.isFinite()) throw invalid('holds values that are not finite', RESTORE);
}

/** Returns the names of the tensors that it had no use for. */
async function readWeights(file: SafetensorsFile, encoder: Encoder): Promise<string[]> {
  const unread = new Map([...file.entries.keys()].map((stored) => [plainName(stored), stored]));
  const { hidden_size: hidden, tie_word_embeddings: tied = true } = encoder.bert.config;
  if (tied && unread.has('cls.predictions.transform.dense.weight'))
    encoder.maskedLmHead = new MaskedLmHead(encoder.bert);
  if (unread.has('pooler.dense.weight')) encoder.pooler = new Linear('pooler.dense', hidden, hidden);
  for (const parameter of encoder.parameters) {
    await readParameter(file, unread.get(parameter.name) ?? parameter.name, parameter);
    unread.delete(parameter.name);
  }
  return [...unread.keys()].filter((name) => !REDUNDANT.test(name));
}

async function locate(name: string, control: JobControl): Promise<string> {
  if (existsSync(name))
    return existsSync(join(name, RUN_ENCODER_FOLDER, 'config.json')) ? join(name, RUN_ENCODER_FOLDER) : name;
  if (!HUB_NAME.test(name))
    throw new KgError(
      'KG_NOT_FOUND',
      `There is no folder "${name}"`,
      'Give --encoder a Hugging Face folder, a run or a hub name',
    );
  return new HubModel(name, control).fetch(REQUIRED_FILES, TOKENIZER_EXTRAS, (folder) => readConfig(folder, name));
}

/** `name` is a Hugging Face folder, a run that trained an encoder, or else a model on the hub. No weight is left random. */
export async function loadEncoder(name: string, control: JobControl = {}): Promise<Encoder> {
  const folder = await locate(name, control);
  const config = await readConfig(folder, name);
  const encoder = new Encoder(new Bert(config), await readTokenizer(folder, name, config));
  const unused = await SafetensorsFile.use(requireFile(folder, 'model.safetensors', name), (file) =>
    readWeights(file, encoder),
  );
  if (unused.length > 0)
    control.reporter?.message(
      `Left out ${unused.length} tensors of ${name} that are no part of its encoder, such as ${unused[0]}.`,
    );
  return encoder;
}
