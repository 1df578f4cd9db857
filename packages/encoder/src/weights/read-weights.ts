import { InputError } from 'keplm/core';
import { SafetensorsFile, type Parameter } from 'keplm/engine';
import type { Encoder } from '../encoder';
import { MaskedLmHead } from '../masked-lm';
import { Linear } from '../modules';
import { plainName } from './names';
import { FLOAT_TYPES, readFloats, RESTORE, type StoredWeight, type StoredWeights } from './stored-weight';

/** Position and segment numbers, and second names for the weights that the masked-LM head shares. */
const REDUNDANT = /(position|token_type)_ids$|^cls\.predictions\.decoder\./;
const NAMES_SHOWN = 4;

export const listNames = (names: string[]): string =>
  names.slice(0, NAMES_SHOWN).join(', ') +
  (names.length > NAMES_SHOWN ? ` and ${names.length - NAMES_SHOWN} more` : '');

/** Opens all the files at once, and gives `work` their tensors together. */
async function withWeights<Result>(
  [file, ...others]: string[],
  work: (weights: StoredWeights) => Promise<Result>,
): Promise<Result> {
  if (file === undefined) return work(new Map());
  const goOn = (own: Iterable<[string, StoredWeight]>): Promise<Result> =>
    withWeights(others, (rest) => work(new Map([...own, ...rest])));
  if (!file.endsWith('.safetensors')) return (await import('./torch-file')).withTorchFile(file, goOn);
  return SafetensorsFile.use(file, (opened) =>
    goOn(
      Array.from(opened.entries, ([name, { dtype, shape }]) => [
        name,
        { file, dtype, shape, readInto: (target) => opened.readInto(name, target) },
      ]),
    ),
  );
}

/** A parameter, or plain memory for a tensor of which only a part will be kept. */
export type WeightTarget = Pick<Parameter, 'name' | 'shape' | 'data' | 'isFinite'>;

async function readParameter(stored: string, weight: StoredWeight, parameter: WeightTarget): Promise<void> {
  const { file, dtype, shape } = weight;
  const invalid = (problem: string, remedy: string): InputError =>
    new InputError({ file }, `the tensor "${stored}" ${problem}`, remedy);
  if (!FLOAT_TYPES.includes(dtype)) throw invalid(`is ${dtype}`, 'Save the model in float32, float16 or bfloat16');
  if (shape.join() !== parameter.shape.join())
    throw invalid(
      `is ${shape.join(' × ')}, and config.json says ${parameter.shape.join(' × ')}`,
      'Check that both files belong to one model',
    );
  await readFloats(weight, parameter.data);
  if (!parameter.isFinite()) throw invalid('holds values that are not finite', RESTORE);
}

/** A model's tensors, by the names of our parameters. */
export class ModelTensors {
  /** Those not yet read, each with its name in the files. */
  readonly unread: Map<string, string>;

  private constructor(
    private readonly file: string,
    private readonly weights: StoredWeights,
  ) {
    this.unread = new Map([...weights.keys()].map((stored) => [plainName(stored), stored]));
  }

  static use<Result>(files: string[], work: (tensors: ModelTensors) => Promise<Result>): Promise<Result> {
    return withWeights(files, (weights) => work(new ModelTensors(files[0], weights)));
  }

  async read(targets: readonly WeightTarget[]): Promise<void> {
    const missing = targets.map(({ name }) => name).filter((name) => !this.unread.has(name));
    if (missing.length > 0)
      throw new InputError(
        { file: this.file },
        `the weights lack ${listNames(missing)}`,
        'Check that they and config.json belong to one model',
      );
    for (const target of targets) {
      const stored = this.unread.get(target.name)!;
      await readParameter(stored, this.weights.get(stored)!, target);
      this.unread.delete(target.name);
    }
  }
}

/** Fills the encoder, and gives it the heads that the files hold. Returns the names of the tensors that it had no use for. */
export function readWeights(files: string[], encoder: Encoder): Promise<string[]> {
  return ModelTensors.use(files, async (tensors) => {
    const { unread } = tensors;
    const { hidden_size: hidden, tie_word_embeddings: tied = true } = encoder.bert.config;
    if (tied && unread.has('cls.predictions.transform.dense.weight'))
      encoder.maskedLmHead = new MaskedLmHead(encoder.bert);
    if (unread.has('pooler.dense.weight')) encoder.pooler = new Linear('pooler.dense', hidden, hidden);
    await tensors.read(encoder.parameters);
    return [...unread].flatMap(([name, stored]) => (REDUNDANT.test(name) ? [] : [stored]));
  });
}
