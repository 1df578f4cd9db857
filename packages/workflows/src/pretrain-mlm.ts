import { KgError, Random, silentReporter } from 'keplm/core';
import type { Encoder } from 'keplm/encoder';
import { withDevice } from 'keplm/engine';
import { claimMemory, Run, train, type TrainingResult } from 'keplm/trainer';
import { Corpus, type TextSource } from './corpus';
import { mlmMethod, type MlmSettings } from './mlm/method';
import { heldOutCount, holdOut } from './mlm/order';
import { fingerprintOf, loadForPretraining, usualMemory, usualSettings } from './text-pretraining';
import { splitJob, type TrainingJob } from './training-job';

export interface MlmOptions extends TrainingJob, TextSource, Partial<MlmSettings> {
  /** A hub name, a Hugging Face folder or a run. */
  encoder: string;
  /** Held-out text, a document a line. Without it, a seeded share of the training text is held out. */
  valid?: string;
}

export interface MlmResult extends TrainingResult {
  /** Of the text and the tokenizer. */
  fingerprint: string;
  settings: MlmSettings;
  /** The Hugging Face folder. */
  encoder: string;
  passages: { train: number; valid: number };
}

/** Passages between validations: as a multiple of the held-out ones, and at least. */
const VALIDATION_PAYOFF = 20;
const MIN_PASSAGES_BETWEEN_VALIDATIONS = 3200;

function defaultSettings(encoder: Encoder, training: number, heldOut: number): MlmSettings {
  const between = Math.max(MIN_PASSAGES_BETWEEN_VALIDATIONS, VALIDATION_PAYOFF * heldOut);
  return { ...usualSettings(encoder, training, between), wholeWord: false };
}

export async function pretrainMlm(options: MlmOptions): Promise<MlmResult> {
  const [job, { encoder: source, corpus: file, store, valid: validFile, ...given }] = splitJob(options);
  const { reporter = silentReporter } = job;
  if (file === undefined && store === undefined)
    throw new KgError('KG_USAGE', 'Masked LM learns from text', 'Give --corpus or --store');
  const encoder = await loadForPretraining(source, given, job);

  async function trainOn(corpus: Corpus, ownValid?: Corpus): Promise<MlmResult> {
    if (!ownValid && corpus.length < 2)
      throw new KgError('KG_BAD_INPUT', 'The text is too short to hold any out', 'Give more lines, or --valid');
    const fingerprint = fingerprintOf([
      corpus.fingerprint,
      ownValid?.fingerprint,
      encoder.tokenizer.files['tokenizer.json'],
    ]);
    const defaults = defaultSettings(encoder, corpus.length, ownValid?.length ?? heldOutCount(corpus.length));
    const run = await Run.plan<MlmSettings>({ ...job, kind: 'mlm', fingerprint, defaults, given });
    const { settings } = run;
    claimMemory(usualMemory(encoder, settings), 'Lower --batch-tokens, or use a smaller encoder', reporter);

    const { training, valid, repeated } = ownValid
      ? { training: corpus, valid: ownValid, repeated: false }
      : holdOut(corpus, new Random(settings.seed));
    reporter.message(`Passages: ${training.length} for training, ${valid.length} held out.`);
    if (repeated) reporter.message('Every held-out passage also occurs in training, so validation shows only recall.');
    return withDevice(job, async (device) => {
      const result = await train(mlmMethod({ encoder, training, valid }, run, device, job), run, device, job);
      const passages = { train: training.length, valid: valid.length };
      return { ...result, encoder: run.path('encoder'), passages, fingerprint, settings };
    });
  }

  return Corpus.use({ corpus: file, store }, job, (corpus) =>
    validFile === undefined
      ? trainOn(corpus)
      : Corpus.use({ corpus: validFile }, job, (valid) => trainOn(corpus, valid)),
  );
}
