import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { InputError, KgError, readJsonObject, type JobControl } from 'keplm/core';
import { Bert } from './bert';
import { checkConfig, type EncoderConfig } from './config';
import { Encoder } from './encoder';
import { filesIn, HUB_NAME, HubModel, type FindFile } from './hub';
import { Tokenizer } from './tokenizer';
import { byteLevelDefinition, wordPieceDefinition } from './vocabulary';
import { listNames, ModelTensors, readWeights } from './weights/read-weights';
import { RESTORE } from './weights/stored-weight';

const TOKENIZER_EXTRAS = ['tokenizer_config.json', 'special_tokens_map.json'];
/** In order of preference. An index lists the shards of a model. */
const WEIGHT_FILES = ['model.safetensors', 'pytorch_model.bin'].flatMap((file) => [file, `${file}.index.json`]);
/** A shard lies beside its index. */
const SHARD_NAME = /^\w[\w.-]*$/;

/** The folder of `kg pretrain`'s run that holds its encoder. */
const RUN_ENCODER_FOLDER = 'encoder';

// TextDecoder drops the byte-order mark that some editors add.
const readText = async (path: string): Promise<string> => new TextDecoder().decode(await readFile(path));

/** Empty where there is no file. */
export const readJson = async (file?: string): Promise<Record<string, unknown>> =>
  file === undefined ? {} : readJsonObject(file, RESTORE);

/** The files of one model, in a folder or on the hub. */
class ModelFiles {
  constructor(
    private readonly name: string,
    private readonly find: FindFile,
  ) {}

  /** The config comes first, which spares the download of weights that could not be used. */
  async open(): Promise<{ config: EncoderConfig; tokenizer: Tokenizer; weights: string[] }> {
    const file = await this.firstOf('config.json');
    const config = checkConfig(await readJson(file), file, this.name);
    return { config, tokenizer: await this.tokenizer(config), weights: await this.weights() };
  }

  private async firstOf(...files: string[]): Promise<string> {
    for (const file of files) {
      const path = await this.find(file);
      if (path) return path;
    }
    throw new KgError(
      'KG_NOT_FOUND',
      `The encoder "${this.name}" has no ${files.join(' or ')}`,
      'Give a run that trained an encoder, or a whole Hugging Face model, as save_pretrained in transformers writes it',
    );
  }

  private async tokenizer({ vocab_size: rows }: EncoderConfig): Promise<Tokenizer> {
    const file = await this.firstOf('tokenizer.json', 'vocab.txt', 'vocab.json');
    const extras: Record<string, string> = {};
    for (const extra of TOKENIZER_EXTRAS) {
      const path = await this.find(extra);
      if (path) extras[extra] = await readText(path);
    }
    const definition = await this.definitionOf(file);
    let tokenizer: Tokenizer;
    try {
      tokenizer = new Tokenizer({ ...extras, 'tokenizer.json': definition });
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

  private async definitionOf(file: string): Promise<string> {
    if (file.endsWith('vocab.json')) return this.definitionOfMerges(file);
    const text = await readText(file);
    return file.endsWith('.txt') ? this.definitionOfVocabulary(file, text) : text;
  }

  private async definitionOfMerges(file: string): Promise<string> {
    const vocab = (await readJson(file)) as Record<string, number>;
    const absent = ['<s>', '</s>'].find((token) => !(token in vocab));
    if (absent) throw new InputError({ file }, `it has no ${absent} token`, "Use a RoBERTa model's own vocab.json");
    const lines = (await readText(await this.firstOf('merges.txt'))).split(/\r?\n/);
    const merges = lines.filter((line) => line !== '' && !line.startsWith('#version'));
    const options = await readJson(await this.find('tokenizer_config.json'));
    const added = await readJson(await this.find('added_tokens.json'));
    return byteLevelDefinition(vocab, merges, options, added as Record<string, number>);
  }

  private async definitionOfVocabulary(file: string, text: string): Promise<string> {
    // A token may be U+2028 or other white space, so nothing but line ends is removed.
    const pieces = text.replace(/\r?\n$/, '').split(/\r?\n/);
    const absent = ['[UNK]', '[CLS]', '[SEP]'].find((token) => !pieces.includes(token));
    if (absent) throw new InputError({ file }, `it has no ${absent} token`, "Use a BERT model's own vocab.txt");
    const options = await readJson(await this.find('tokenizer_config.json'));
    const added = await readJson(await this.find('added_tokens.json'));
    return wordPieceDefinition(pieces, options, added as Record<string, number>);
  }

  async weights(): Promise<string[]> {
    const file = await this.firstOf(...WEIGHT_FILES);
    if (!file.endsWith('.json')) return [file];
    const shards = [...new Set(Object.values((await readJson(file)).weight_map ?? {}).map(String))];
    if (shards.length === 0 || !shards.every((shard) => SHARD_NAME.test(shard)))
      throw new InputError({ file }, 'its weight_map does not name files in its own folder', RESTORE);
    const paths: string[] = [];
    for (const shard of shards) paths.push(await this.firstOf(shard));
    return paths;
  }
}

/** Gives `work` the files of a Hugging Face folder, of a run's encoder, or of a model on the hub. */
export function withEncoderFiles<Result>(
  name: string,
  control: JobControl,
  work: (find: FindFile) => Promise<Result>,
): Promise<Result> {
  const inRun = join(name, RUN_ENCODER_FOLDER);
  if (existsSync(name)) return work(filesIn(existsSync(join(inRun, 'config.json')) ? inRun : name));
  // `runs/typo` has the form of a hub name, and must not be sent there.
  const inLocalFolder = name.includes('/') && existsSync(dirname(name));
  if (!HUB_NAME.test(name) || inLocalFolder)
    throw new KgError(
      'KG_NOT_FOUND',
      `There is no folder "${name}"`,
      'Give --encoder a Hugging Face folder, a run or a hub name',
    );
  return new HubModel(name, control).use(work);
}

/** A model's `config.json` as it is written, unchecked. It is empty where there is none. */
export const readEncoderConfig = (name: string, control: JobControl = {}): Promise<Record<string, unknown>> =>
  withEncoderFiles(name, control, async (find) => readJson(await find('config.json')));

/** For a method that keeps tensors of its own among the encoder's. */
export async function withModelTensors<Result>(
  name: string,
  control: JobControl,
  work: (tensors: ModelTensors) => Promise<Result>,
): Promise<Result> {
  return ModelTensors.use(await withEncoderFiles(name, control, (find) => new ModelFiles(name, find).weights()), work);
}

/**
 * `name` is a Hugging Face folder, a run that trained an encoder, or else a model on the hub. No weight is left random.
 * Tensors that are left out are reported, unless they match `readElsewhere`.
 */
export async function loadEncoder(name: string, control: JobControl = {}, readElsewhere?: RegExp): Promise<Encoder> {
  const { config, tokenizer, weights } = await withEncoderFiles(name, control, (find) =>
    new ModelFiles(name, find).open(),
  );
  const encoder = new Encoder(new Bert(config), tokenizer);
  const unused = (await readWeights(weights, encoder)).filter((stored) => !readElsewhere?.test(stored));
  if (unused.length > 0)
    control.reporter?.message(
      `Left out ${unused.length} tensors of ${name} that are no part of its encoder: ${listNames(unused)}.`,
    );
  return encoder;
}
