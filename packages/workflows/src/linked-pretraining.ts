// The job around every method that pretrains on linked documents.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { KgError, silentReporter, type Document, type JobControl, type Reporter } from 'keplm/core';
import type { Linker } from 'keplm/corpus';
import { saveEncoder, type Encoder, type loadEncoder } from 'keplm/encoder';
import { withDevice, type Device, type Feeds } from 'keplm/engine';
import { claimMemory, overlaySettings, Run, RUN_FILES, train, type TrainingResult } from 'keplm/trainer';
import { windowsWithin, type LinkedMethod, type LinkedSettings } from 'keplm/zoo';
import { withDocuments, type DocumentSource, type DocumentSplit, type LinkedCorpus } from './linking/with-documents';
import { fingerprintOf, loadForPretraining, usualMemory, usualSettings } from './text-pretraining';
import { splitJob, type TrainingJob } from './training-job';

/** A method's options are these and its settings. */
export interface LinkedJob
  extends TrainingJob, Partial<Omit<DocumentSource, 'cut' | 'accept' | 'check' | 'emptyRemedy'>> {
  /** A hub name, a Hugging Face folder or a run. */
  encoder: string;
}

export interface LinkedResult<Settings> extends TrainingResult {
  /** Of the examples, the tokenizer and whatever else the method learns from. */
  fingerprint: string;
  settings: Settings;
  /** The Hugging Face folder. Absent where the method leaves the encoder as it was. */
  encoder?: string;
  windows: { train: number; valid: number };
}

export interface LinkedContext<Settings extends LinkedSettings> extends DocumentSplit, JobControl {
  encoder: Encoder;
  /** Present with a store. */
  linker?: Linker;
  /** Its folder is written only once `prepare` is done. */
  run: Run<Settings>;
  settings: Settings;
  device: Device;
  reporter: Reporter;
}

export interface LinkedRecipe<Settings extends LinkedSettings, Batch extends Feeds> {
  kind: string;
  /** The method's own settings, and any shared ones that it sets otherwise. */
  defaults(encoder: Encoder): Omit<Settings, keyof LinkedSettings> & Partial<LinkedSettings>;
  /** May refuse a document, as it is read, by throwing a `BadRow`. */
  check?: DocumentSource['check'];
  /** Makes a document into examples. By default they are all its windows. */
  cut?(document: Document, settings: Settings): Iterable<Document>;
  emptyRemedy?: DocumentSource['emptyRemedy'];
  /** Of anything else that a resumed run must find unchanged. */
  fingerprints?(encoder: Encoder, linker?: Linker): string[] | Promise<string[]>;
  /** Bytes by name, added to the usual `model`, `pass` and `runtime` or in place of them. */
  memory?(encoder: Encoder, settings: Settings): Record<string, number>;
  /** For a method whose Hugging Face folder is not a plain encoder's: these stand in for the usual two. */
  loadEncoder?: typeof loadEncoder;
  saveEncoder?: typeof saveEncoder;
  /** No RUN/encoder is written. */
  leavesEncoder?(settings: Settings): boolean;
  prepare(context: LinkedContext<Settings>): LinkedMethod<Batch> | Promise<LinkedMethod<Batch>>;
}

/** Some twenty times as many as are usually held out. */
const WINDOWS_BETWEEN_VALIDATIONS = 10_000;

/** Every option that `LinkedJob` does not name is a setting, so a method first takes out any paths of its own. */
export async function pretrainLinked<Settings extends LinkedSettings, Batch extends Feeds>(
  options: LinkedJob & Partial<Settings>,
  recipe: LinkedRecipe<Settings, Batch>,
): Promise<LinkedResult<Settings>> {
  const [job, { encoder: source, corpus, valid, store, format, encoding, commonWords, ...rest }] =
    splitJob<LinkedJob>(options);
  const given = rest as Partial<Settings>;
  const { signal, reporter = silentReporter } = job;
  if (corpus === undefined) throw new KgError('KG_USAGE', 'This method learns from text', 'Give --corpus');
  const encoder = await loadForPretraining(source, given, job, recipe.loadEncoder);
  const defaultsFor = (windows: number): Settings =>
    ({ ...usualSettings(encoder, windows, WINDOWS_BETWEEN_VALIDATIONS), ...recipe.defaults(encoder) }) as Settings;

  async function trainOn({ linker, ...documents }: LinkedCorpus): Promise<LinkedResult<Settings>> {
    const own = (await recipe.fingerprints?.(encoder, linker)) ?? [];
    const fingerprint = fingerprintOf([documents.fingerprint, encoder.tokenizer.files['tokenizer.json'], ...own]);
    const run = await Run.plan({
      ...job,
      kind: recipe.kind,
      fingerprint,
      defaults: defaultsFor(documents.length),
      given,
    });
    const { settings } = run;
    const { seed, dropout, weightDecay, clipNorm } = settings;
    const memory = { ...usualMemory(encoder, settings), ...recipe.memory?.(encoder, settings) };
    claimMemory(memory, 'Lower --batch-tokens, or use a smaller encoder', reporter);

    const split = documents.split(seed);
    const windows = { train: split.training.length, valid: split.valid.length };
    reporter.message(`Windows: ${windows.train} for training, ${windows.valid} held out.`);
    if (dropout !== undefined) encoder.bert.dropout = { hidden: dropout, attention: dropout };
    const folder = recipe.leavesEncoder?.(settings) ? undefined : run.path('encoder');
    return withDevice(job, async (device) => {
      const method = await recipe.prepare({ ...split, encoder, linker, run, settings, device, reporter, signal });
      const exportModel = async (control: JobControl): Promise<void> => {
        if (folder) await (recipe.saveEncoder ?? saveEncoder)(encoder, folder);
        await method.exportModel?.(control);
      };
      const optimizer = { kind: 'adam', weightDecay, clipNorm } as const;
      const result = await train({ ...method, optimizer, exportModel }, run, device, job);
      return { ...result, encoder: folder, windows, fingerprint, settings };
    });
  }

  // The corpus is cut before the run can be planned, and a resumed run must cut it as it did before.
  const earlier =
    job.resume && existsSync(join(job.out, RUN_FILES.manifest)) ? await Run.open<Settings>(job.out) : undefined;
  const cutting = overlaySettings({ ...defaultsFor(1), ...earlier?.settings }, given);
  const cut = (document: Document): Iterable<Document> =>
    recipe.cut?.(document, cutting) ?? windowsWithin(document, cutting.maxLength);
  const { check, emptyRemedy } = recipe;
  return withDocuments({ corpus, valid, store, format, encoding, commonWords, check, cut, emptyRemedy }, job, trainOn);
}
