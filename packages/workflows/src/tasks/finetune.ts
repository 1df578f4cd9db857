import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { KgError, Random, ranks, silentReporter, type JobControl } from 'keplm/core';
import { usualLearningRate, type Encoder } from 'keplm/encoder';
import { withDevice, writeAtomically } from 'keplm/engine';
import {
  checkTaken,
  finetuningMethod,
  lessonMemory,
  planLessons,
  Predictor,
  readExamples,
  splitExamples,
  splitLayout,
  taskKindOf,
  TaskModel,
  type Example,
  type Splits,
  type TaskSettings,
} from 'keplm/tasks';
import {
  claimMemory,
  definedOnly,
  flagOf,
  Run,
  RUN_FILES,
  RUNTIME_BYTES,
  train,
  type Metrics,
  type TrainingResult,
} from 'keplm/trainer';
import { startFromCofeeHead } from '../cofee/head-file';
import { splitJob, type TrainingJob } from '../training-job';
import { createBackbone, type BackboneRequest } from './backbones';
import { countsOf, prepareAndReport, RUN_KIND, type ExampleCounts } from './task-run';

type Asked = Partial<Omit<TaskSettings, 'backbone' | 'targetScale' | 'unanswerable'>>;

export interface FinetuneOptions extends TrainingJob, Asked {
  /** `classify`, `rank`, `tag`, `type`, `relation`, `choice` or `qa`. */
  task: string;
  /** A hub name, a Hugging Face folder or a run. */
  encoder: string;
  /** By default the plain encoder. */
  backbone?: BackboneRequest;
  train: string;
  /** Picks the model to keep. Without it, a seeded share of the training file's documents is held out. */
  valid?: string;
  /** Scored once, by the model that was kept. */
  test?: string;
  /** Adds `jackknife` to the result. */
  jackknife?: boolean;
}

export interface FinetuneResult extends TrainingResult {
  /** The name of the metric that picked the model. */
  metric: string;
  /** With `test` or `testShare`. */
  test?: Metrics;
  /** `metric` on the test examples, or else the validation ones, with each part of them left out in turn. */
  jackknife?: number[];
  counts: Splits<ExampleCounts>;
  /** Of the examples and the tokenizer. */
  fingerprint: string;
  settings: TaskSettings;
  /** The Hugging Face folder. */
  encoder: string;
}

const USUAL = { batchSize: 32, epochs: 3, maxLength: 256 };
/** A small data set gets more epochs, up to the most, so that it gets this many steps. */
const SHORTEST = { steps: 200, mostEpochs: 20 };
const BACKBONE_STREAM = 2 ** 29;

function defaultSettings(
  encoder: Encoder,
  own: Partial<TaskSettings>,
  asked: Asked,
  examples: number,
): Omit<TaskSettings, 'task' | 'backbone'> {
  const { batchSize, epochs, maxLength } = { ...USUAL, ...own };
  const perEpoch = asked.episodes ?? own.episodes ?? Math.min(examples, asked.limit ?? Infinity);
  const needed = Math.ceil((SHORTEST.steps * (asked.batchSize ?? batchSize) * ranks().count) / perEpoch);
  return {
    seed: 0,
    splitSeed: 0,
    lr: usualLearningRate(encoder.bert.config.hidden_size) / 2,
    headRate: 10,
    schedule: 'linear',
    warmup: 0.1,
    weightDecay: 0.01,
    clipNorm: 1,
    batchTokens: 512,
    validateEvery: 1,
    patience: 0,
    ...own,
    batchSize,
    epochs: Math.max(epochs, Math.min(SHORTEST.mostEpochs, needed)),
    maxLength: encoder.maxLength(undefined, maxLength),
  };
}

function checkRequest(asked: Asked, files: Partial<Splits<string>>): void {
  const refuse = (problem: string, remedy: string): never => {
    throw new KgError('KG_USAGE', problem, remedy);
  };
  for (const name of ['dropout', 'validShare', 'testShare'] as const)
    if ((asked[name] ?? 0) >= 1) refuse(`${flagOf(name)} cannot be ${asked[name]}`, 'Give a number below 1');
  for (const name of ['limit', 'validLimit', 'testLimit', 'validShare', 'batchTokens'] as const)
    if (asked[name] === 0) refuse(`${flagOf(name)} cannot be 0`, 'Give a number above 0');
  for (const split of ['valid', 'test'] as const)
    if (files[split] !== undefined && asked[`${split}Share`] !== undefined)
      refuse(`--${split} and --${split}-share contradict each other`, 'Give one of them');
  if (asked.testLimit !== undefined && files.test === undefined && asked.testShare === undefined)
    refuse('--test-limit has no test examples to choose from', 'Give --test or --test-share');
  if (asked.task === 'rank' && asked.labels && asked.labels.length !== 2)
    refuse('Ranking has two labels', 'Give --labels the one for a wrong answer, then the one for a right answer');
}

/** Where the examples stand in their files does not count. */
function fingerprintOf(files: (Example[] | undefined)[], { tokenizer }: Encoder): string {
  const hash = createHash('sha256').update(tokenizer.files['tokenizer.json']);
  for (const examples of files) {
    for (const example of examples ?? []) hash.update(JSON.stringify({ ...example, at: undefined, lines: undefined }));
    hash.update('\n');
  }
  return hash.digest('hex').slice(0, 16);
}

/** Trains a task's head together with the encoder, and keeps the model that validates best. */
export async function finetune(options: FinetuneOptions): Promise<FinetuneResult> {
  const [job, { encoder: source, backbone: request, train: trainFile, valid, test, jackknife, ...given }] =
    splitJob(options);
  const { reporter = silentReporter } = job;
  checkRequest(given, { valid, test });
  // A resumed run reads its files as it did before, whether or not the flags are repeated.
  const earlier =
    job.resume && existsSync(join(job.out, RUN_FILES.manifest)) ? await Run.open<TaskSettings>(job.out) : undefined;
  const continued = earlier?.manifest.kind === RUN_KIND && earlier.settings.task === given.task ? earlier.settings : {};
  const asked = { ...continued, ...definedOnly(given), task: given.task };
  const kind = taskKindOf(asked);
  checkTaken(kind, given);

  const [layout] = splitLayout(asked);
  const read = (path: string, settings: Partial<TaskSettings>): Promise<Example[]> =>
    readExamples(kind, path, { layout, settings, labelled: true });
  const all = await read(trainFile, { pair: given.pair });
  const surveyed = kind.survey(all, asked);
  const files = {
    train: all,
    valid: valid === undefined ? valid : await read(valid, surveyed),
    test: test === undefined ? test : await read(test, surveyed),
  };

  const backbone = await createBackbone(source, request, new Random(asked.seed ?? 0, BACKBONE_STREAM), job);
  const { encoder, settings: own } = backbone;
  encoder.maxLength(given.maxLength);
  const fingerprint = fingerprintOf([files.train, files.valid], encoder);
  const usual = defaultSettings(encoder, kind.defaults ?? {}, asked, all.length);
  const defaults = { task: given.task, backbone: own, ...usual, ...surveyed };
  const run = await Run.plan<TaskSettings>({
    ...job,
    kind: RUN_KIND,
    fingerprint,
    defaults,
    given: { ...given, backbone: own },
  });
  const { settings } = run;

  const splits = splitExamples(files, settings);
  const sizes = `${splits.train.length} for training, ${splits.valid.length} for validation`;
  reporter.message(
    `Examples: ${sizes}${valid === undefined ? ' (held out by document)' : ''}${splits.test ? `, ${splits.test.length} for testing` : ''}.`,
  );
  if (settings.regression && !given.regression) reporter.message('Some labels are fractions, so this is a regression.');
  const seen = kind.seenIn?.(splits.train);
  const model = await TaskModel.create(kind, backbone, settings, seen);
  await startFromCofeeHead(model, source, job);
  const ready = {
    valid: await prepareAndReport(model, splits.valid, 'validation examples', job),
    test: splits.test && (await prepareAndReport(model, splits.test, 'test examples', job)),
    train: await prepareAndReport(model, splits.train, 'training examples', job),
  };
  const lessons = planLessons(model, ready.train);
  // Held-out examples that can make no episode should stop the run before it trains.
  for (const heldOut of [splits.valid, splits.test]) if (heldOut) model.task.episodes?.(heldOut, new Random(0));
  const memory = { ...lessonMemory(model, lessons), runtime: RUNTIME_BYTES };
  claimMemory(memory, 'Lower --batch-tokens or --max-length, or use a smaller encoder', reporter);

  return withDevice(job, async (device) => {
    const predictor = new Predictor(model, device);
    const { metric } = model.task;
    const method = {
      ...finetuningMethod(model, lessons),
      validation: { metric, run: (control: JobControl) => predictor.validate(ready.valid, control) },
      async exportModel() {
        if (seen) await writeAtomically(run.path('seen'), [JSON.stringify(seen)]);
        await backbone.save(run.path('encoder'));
      },
    };
    const result = await train(method, run, device, job);
    const inParts = jackknife ? await predictor.jackknife(ready.test ?? ready.valid, job) : undefined;
    return {
      ...result,
      metric,
      test: ready.test && (inParts?.metrics ?? (await predictor.measure(ready.test, job))),
      jackknife: inParts?.jackknife,
      counts: { train: countsOf(ready.train), valid: countsOf(ready.valid), test: ready.test && countsOf(ready.test) },
      encoder: run.path('encoder'),
      fingerprint,
      settings,
    };
  });
}
