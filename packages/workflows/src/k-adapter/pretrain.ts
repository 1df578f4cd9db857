import { rm } from 'node:fs/promises';
import { formatBytes, KgError, Random } from 'keplm/core';
import { loadEncoder, trainingMemory, type Encoder } from 'keplm/encoder';
import { withDevice } from 'keplm/engine';
import { definedOnly, flagOf, Run, train, type TrainingResult } from 'keplm/trainer';
import {
  Adapter,
  AdapterBackbone,
  Course,
  kAdapterMethod,
  passShapeOf,
  saveAdapter,
  StateCache,
  weightsFingerprint,
  type LinkedSettings,
} from 'keplm/zoo';
import { pretrainLinked, type LinkedContext, type LinkedJob, type LinkedResult } from '../linked-pretraining';
import { adapterFileOf, adapterName } from './adapter-runs';
import { Syllabus, type KnowledgeSource } from './knowledge';
import { CONTROLS, defaultSettings, RUN_KIND, shapeOf, trainsAdapter, type KAdapterSettings } from './settings';

export interface KAdapterOptions extends LinkedJob, Partial<Omit<KAdapterSettings, 'knowledge'>> {
  /** Only the controls take several. */
  knowledge?: KnowledgeSource | KnowledgeSource[];
  /** Memory for the frozen encoder's states, 2000 by default. It changes the speed, and never the result. */
  cacheMegabytes?: number;
}

export interface KAdapterResult
  extends TrainingResult, Pick<LinkedResult<KAdapterSettings>, 'encoder' | 'fingerprint' | 'settings'> {
  /** The adapter's file. The multi-task control has `encoder` instead, and the linear one neither. */
  adapter?: string;
  /** For each kind, its examples and labels. */
  knowledge: { name: string; train: number; valid: number; labels: number }[];
  /** The bytes that were kept, and the batches that were, or were not, found there. */
  cache?: Pick<StateCache, 'bytes' | 'hits' | 'misses'>;
}

const STREAMS = { adapter: 2 ** 28, heads: 2 ** 28 + 1, order: 2 ** 28 + 2 };
const USUAL_CACHE_MEGABYTES = 2000;
/** Of UTF-8: a Chinese character, or a little less than an English token, which allows for padding. */
const BYTES_PER_TOKEN = 3;

function checkRequest(options: KAdapterOptions, kinds: number): void {
  const { control, limit = 1, cacheMegabytes = 0 } = options;
  const refuse = (problem: string, remedy: string): never => {
    throw new KgError('KG_USAGE', problem, remedy);
  };
  if (control !== undefined && !CONTROLS.includes(control))
    refuse(`--control cannot be "${control}"`, `Give ${CONTROLS.join(', ')}`);
  if (kinds === 0 && control !== 'untrained')
    refuse('--knowledge is required', 'Give factual, linguistic or a .js file');
  if (kinds > 1 && control === undefined)
    refuse('An adapter learns one kind of knowledge', 'Pretrain one for each, or give --control multi-task');
  for (const name of ['taps', 'adapterWidth', 'adapterDepth'] as const)
    if (options[name] !== undefined && !trainsAdapter({ control }))
      refuse(`The ${control} control has no adapter`, `Leave out ${flagOf(name)}`);
  if (!Number.isInteger(limit) || limit < 1) refuse(`--limit cannot be ${limit}`, 'Give a whole number above 0');
  if (!(cacheMegabytes >= 0)) refuse(`--cache-megabytes cannot be ${cacheMegabytes}`, 'Give a number, 0 or above');
}

const newAdapter = (encoder: Encoder, settings: KAdapterSettings): Adapter =>
  new Adapter(adapterName(0), encoder.bert.config, shapeOf(encoder, settings)).randomize(
    new Random(settings.seed, STREAMS.adapter),
  );

/** Whether any batch comes twice. If not, a cache would only take memory. */
const repeats = ({ epochs = Infinity, steps = Infinity, batchSize }: LinkedSettings, examples: number): boolean =>
  epochs > 1 && steps > examples / batchSize;

/** Bytes with the encoder frozen: it has no gradients, and keeps nothing for a backward pass. */
function frozenMemory(
  encoder: Encoder,
  settings: KAdapterSettings,
  { size }: Syllabus,
  budget: number,
): Record<string, number> {
  const { hidden_size: hidden, num_hidden_layers: layers } = encoder.bert.config;
  const { taps = [], adapterWidth = 0, adapterDepth = 0, limit = Infinity } = settings;
  const { model, step } = trainingMemory(encoder, passShapeOf(settings));
  const adapterLayers = taps.length * adapterDepth;
  const examples = Math.min(size.examples, limit);
  const states = 4 * hidden * (taps.length + 1) * (size.bytes / BYTES_PER_TOKEN) * (examples / size.examples);
  return {
    model: model / 4 + 20 * (adapterLayers * 12 * adapterWidth ** 2 + taps.length * 2 * hidden * adapterWidth),
    pass: (step / (layers + 1)) * (2 + (adapterLayers * adapterWidth) / hidden),
    cache: repeats(settings, examples) ? Math.min(budget, states) : 0,
  };
}

/** The control that has nothing to learn, and so needs no corpus. */
async function writeUntrained(options: KAdapterOptions): Promise<KAdapterResult> {
  const { control, seed, taps, adapterWidth, adapterDepth } = options;
  const encoder = await loadEncoder(options.encoder, options);
  const given = definedOnly({ control, seed, taps, adapterWidth, adapterDepth });
  const idle = {
    steps: 0,
    seed: 0,
    batchSize: 1,
    maxLength: 0,
    weightDecay: 0,
    clipNorm: 0,
    warmup: 0,
    validateEvery: 1,
  };
  const defaults: KAdapterSettings = { ...idle, schedule: 'constant', ...defaultSettings(encoder, given) };
  const fingerprint = weightsFingerprint(encoder.bert);
  const run = await Run.plan({ ...options, kind: RUN_KIND, fingerprint, defaults, given });
  const adapter = newAdapter(encoder, run.settings);
  const file = adapterFileOf(run.folder);
  const method = {
    parameters: adapter.parameters,
    optimizer: { kind: 'adam' } as const,
    examplesPerEpoch: 1,
    epoch: () => [],
    losses: () => ({}),
    exportModel: () => saveAdapter(file, adapter, { backbone: { name: options.encoder, fingerprint } }),
  };
  const result = await withDevice(options, (device) => train(method, run, device));
  return { ...result, adapter: file, knowledge: [], fingerprint, settings: run.settings };
}

/** Trains an adapter beside a frozen encoder, or one of the controls. */
export async function pretrainKAdapter(options: KAdapterOptions): Promise<KAdapterResult> {
  const { knowledge = [], cacheMegabytes = USUAL_CACHE_MEGABYTES, ...rest } = options;
  const sources = [knowledge].flat();
  checkRequest(options, sources.length);
  if (options.control === 'untrained') return writeUntrained(options);
  const syllabus = new Syllabus(sources);
  const budget = 1e6 * cacheMegabytes;
  const file = adapterFileOf(options.out);
  const isFrozen = ({ control }: KAdapterSettings): boolean => control !== 'multi-task';
  const courses: Course[] = [];
  let cache: StateCache | undefined;

  async function prepare(context: LinkedContext<KAdapterSettings>): Promise<ReturnType<typeof kAdapterMethod>> {
    const { encoder, settings, device, run, reporter } = context;
    const random = new Random(settings.seed, STREAMS.heads);
    for (const data of syllabus.divide(context, new Random(settings.seed, STREAMS.order), settings.limit)) {
      const course = await Course.create(data, encoder, settings, random);
      reporter.message(`Learning ${course.name}: ${data.training.length} examples, ${course.labels.length} labels.`);
      courses.push(course);
    }
    const adapters = trainsAdapter(settings) ? [newAdapter(encoder, settings)] : [];
    const backbone = new AdapterBackbone(encoder, adapters).startFusion(random);
    const examples = courses.reduce((sum, { data }) => sum + data.training.length, 0);
    const kept = repeats(settings, examples) ? budget : 0;
    if (isFrozen(settings)) cache = new StateCache(backbone, device, kept);
    // It would no longer fit the layers under it.
    else encoder.maskedLmHead = undefined;
    if (cache && kept > 0)
      reporter.message(`Up to ${formatBytes(kept)} of the encoder's states are kept between epochs.`);
    const record = {
      knowledge: syllabus.names[0],
      backbone: { name: options.encoder, fingerprint: weightsFingerprint(encoder.bert) },
    };
    // The trainer clears only its own files from a run that is replaced.
    if (!run.resuming) await rm(file, { force: true });
    return {
      ...kAdapterMethod({ backbone, courses, cache }, settings, device),
      exportModel: adapters[0] && (() => saveAdapter(file, adapters[0], record)),
    };
  }

  const { windows, ...result } = await pretrainLinked<KAdapterSettings, object>(
    { ...rest, knowledge: syllabus.names },
    {
      kind: RUN_KIND,
      defaults: (encoder) => defaultSettings(encoder, rest),
      cut: (document) => syllabus.cut(document),
      fingerprints: ({ bert }) => [weightsFingerprint(bert)],
      memory: (encoder, settings) => (isFrozen(settings) ? frozenMemory(encoder, settings, syllabus, budget) : {}),
      leavesEncoder: isFrozen,
      prepare,
    },
  ).catch((error) => {
    const isEmpty =
      error instanceof KgError && syllabus.size.examples === 0 && error.problem.startsWith(`${options.corpus}: no `);
    throw isEmpty ? new KgError(error.code, error.problem, syllabus.remedy) : error;
  });
  return {
    ...result,
    adapter: trainsAdapter(result.settings) ? file : undefined,
    knowledge: courses.map(({ name, data, labels }) => ({
      name,
      train: data.training.length,
      valid: data.valid.length,
      labels: labels.length,
    })),
    cache: cache && { bytes: cache.bytes, hits: cache.hits, misses: cache.misses },
  };
}
