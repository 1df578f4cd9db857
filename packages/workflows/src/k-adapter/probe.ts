// Adapters never see a masked-LM loss, so before they are probed a linear layer learns to read them (Wang et al., 2021).
import { createHash } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { KgError, Random, silentReporter, type JobControl } from 'keplm/core';
import { parametersOf, trainingMemory, usualLearningRate, type ClozeOptions, type Encoder } from 'keplm/encoder';
import type { Device } from 'keplm/engine';
import { claimMemory, Run, train } from 'keplm/trainer';
import { AdapterBackbone, freezeModule, FusedLmHead, passShapeOf, weightsFingerprint } from 'keplm/zoo';
import { Corpus } from '../corpus';
import { mlmMethod, type MlmSettings } from '../mlm/method';
import { loadFrozenAdapters } from './adapter-runs';

export interface AdapterProbe {
  /** Runs of `kg pretrain k-adapter`, or their adapter files. */
  adapters?: string[];
  /** The text on which the layer that reads them is fitted. */
  corpus?: string;
  /** By default the fitting takes two epochs. */
  steps?: number;
  /** A run folder in which to keep the fitted layer. One that is there is continued. */
  out?: string;
}

/** Node, TF.js, ONNX Runtime, the tokenizer and a pass's logits. */
const RUNTIME_BYTES = 500e6;

const fittingSettings = (encoder: Encoder): MlmSettings => ({
  maxLength: encoder.maxLength(undefined, 128),
  batchSize: 32,
  batchTokens: 1024,
  wholeWord: false,
  dropout: 0,
  weightDecay: 0,
  clipNorm: 1,
  seed: 0,
  lr: usualLearningRate(encoder.bert.config.hidden_size),
  schedule: 'linear',
  warmup: 0,
  epochs: 2,
  validateEvery: 1,
});

async function fit(
  backbone: AdapterBackbone,
  corpus: Corpus,
  options: AdapterProbe & JobControl & { out: string },
  device: Device,
): Promise<void> {
  const { encoder, fusion } = backbone;
  const { out, steps, signal, reporter = silentReporter } = options;
  const fingerprint = createHash('sha256')
    .update(corpus.fingerprint + weightsFingerprint(backbone))
    .digest('hex')
    .slice(0, 16);
  const defaults = fittingSettings(encoder);
  const run = await Run.plan({ out, resume: true, kind: 'adapter-probe', fingerprint, defaults, given: { steps } });
  const { model, step } = trainingMemory(encoder, passShapeOf(run.settings));
  // The frozen encoder takes a quarter of what training it would, and keeps nothing for the backward pass.
  claimMemory({ model: model / 3, pass: step / 2, runtime: RUNTIME_BYTES }, 'Use a smaller encoder', reporter);

  const head = new FusedLmHead(backbone, encoder.ensureMaskedLmHead(new Random(run.settings.seed), reporter));
  encoder.maskedLmHead = head;
  freezeModule(encoder.bert);
  if (head.isTrained) freezeModule(head);
  const method = mlmMethod({ encoder, training: corpus, valid: corpus }, run, device, options);
  const fitting = { ...method, parameters: parametersOf(fusion, head), validation: undefined, exportModel: undefined };
  await train(fitting, run, device, { reporter, signal });
}

/** The states for the encoder's masked-LM head to read, or undefined with no adapter. A head that it lacks is made. */
export async function fitAdapters(
  encoder: Encoder,
  options: AdapterProbe & JobControl,
  device: Device,
): Promise<ClozeOptions['states']> {
  const { adapters = [], corpus, steps, out } = options;
  if (adapters.length === 0) {
    if ((corpus ?? steps ?? out) === undefined) return undefined;
    throw new KgError(
      'KG_USAGE',
      '--corpus, --steps and --out are for probing with adapters',
      'Give --adapter, or leave them out',
    );
  }
  if (corpus === undefined)
    throw new KgError(
      'KG_USAGE',
      'A layer must first learn from text to read the adapters',
      'Give --corpus, such as WikiText-2',
    );
  const backbone = new AdapterBackbone(encoder, await loadFrozenAdapters(adapters, encoder)).startFusion();
  const folder = out ?? (await mkdtemp(join(tmpdir(), 'keplm-probe-')));
  try {
    await Corpus.use({ corpus }, options, (text) => fit(backbone, text, { ...options, out: folder }, device));
  } catch (error) {
    if (!(error instanceof KgError && error.code === 'KG_INTERRUPTED')) throw error;
    const remedy = out === undefined ? 'Run it again, with --out to keep what is done' : 'Run it again to continue';
    throw new KgError('KG_INTERRUPTED', 'Fitting was interrupted', remedy);
  } finally {
    if (out === undefined) await rm(folder, { recursive: true, force: true });
  }
  return (inputs, read) => backbone.states(inputs, read);
}
