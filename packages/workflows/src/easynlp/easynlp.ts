import { KgError, silentReporter } from 'keplm/core';
import { withDevice } from 'keplm/engine';
import type { TrainingResult } from 'keplm/trainer';
import { pretrain } from '../pretrain';
import { encoderOf, inEasyNlpFlags, oneOf, parametersOf, tablesOf, trainingOf, usage } from './flags';
import type { EasyNlpOptions } from './flags';
import { evaluateClassifier, predictClasses, trainClassifier, type Evaluated, type Predicted } from './text-classify';

export type EasyNlpResult =
  ({ mode: 'train' } & TrainingResult) | ({ mode: 'evaluate' } & Evaluated) | ({ mode: 'predict' } & Predicted);

/** The method follows from the knowledge that is given, and never from the model's name. */
async function trainLanguageModel(options: EasyNlpOptions): Promise<TrainingResult> {
  const { entity_emb_file: entityVectors, rel_emb_file: relationVectors, kg_file: graph } = parametersOf(options);
  if (graph !== undefined) usage('K-BERT has no pretraining', 'Give kg_file to text_classify only');
  if ((entityVectors === undefined) !== (relationVectors === undefined))
    usage('DKPLM needs the vectors of both entities and relations', 'Give entity_emb_file and rel_emb_file');
  const { first: corpus, valid } = tablesOf(options);
  const shared = { ...(await trainingOf(options)), encoder: encoderOf(options), corpus, valid };
  if (entityVectors === undefined) return pretrain({ method: 'mlm', ...shared, wholeWord: true });
  return pretrain({ method: 'dkplm', ...shared, entityVectors, relationVectors });
}

async function deviceOf({ device, worker_gpu: gpus = 0, reporter = silentReporter }: EasyNlpOptions): Promise<string> {
  if (device !== undefined || gpus <= 0) return device ?? 'cpu';
  try {
    return await withDevice({ device: 'cuda' }, async () => 'cuda');
  } catch (error) {
    if (!(error instanceof KgError)) throw error;
    reporter.message(
      '--worker_gpu asks for a CUDA card, and none can be used, so this runs on the CPU. See kg doctor.',
    );
    return 'cpu';
  }
}

async function translate(given: EasyNlpOptions): Promise<EasyNlpResult> {
  const mode = oneOf('mode', given.mode ?? 'train', ['train', 'evaluate', 'predict']);
  const app = oneOf('application', given.app_name ?? 'text_classify', ['text_classify', 'language_modeling']);
  const options = { ...given, device: await deviceOf(given) };
  if (app === 'language_modeling') {
    if (mode !== 'train') usage(`language_modeling cannot ${mode}`, 'Give --mode=train, which also validates');
    return { mode, ...(await trainLanguageModel(options)) };
  }
  if (mode === 'train') return { mode, ...(await trainClassifier(options)) };
  if (mode === 'evaluate') return { mode, ...(await evaluateClassifier(options)) };
  return { mode, ...(await predictClasses(options)) };
}

/** Does what EasyNLP's command does with these flags, by `finetune`, `evaluateTask`, `predictTask` or `pretrain`. */
export async function easyNlp(options: EasyNlpOptions): Promise<EasyNlpResult> {
  try {
    return await translate(options);
  } catch (error) {
    if (error instanceof KgError) error.message = inEasyNlpFlags(error.message);
    throw error;
  }
}
