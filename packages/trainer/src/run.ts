import { existsSync } from 'node:fs';
import { mkdir, readdir, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { InputError, KgError, onLeader, ranks, type IndexedGraph } from 'keplm/core';
import { SafetensorsFile, writeAtomically, type Parameter } from 'keplm/engine';
import { readGraphFile, writeGraphFile } from './graph-file';
import { refuseUnjoinedRanks } from './mpi/with-ranks';
import { BUDGET_KEYS, checkSettings, definedOnly, flagOf, overlaySettings, type TrainingSettings } from './settings';

export const RUN_FORMAT_VERSION = 1;

/** All that training writes in a run folder. Overwriting a run removes these and nothing else. */
export const RUN_FILES = {
  manifest: 'run.json',
  graph: 'graph.safetensors',
  model: 'model.safetensors',
  checkpoint: 'checkpoint.safetensors',
  log: 'metrics.jsonl',
  encoder: 'encoder',
  adapter: 'adapter.safetensors',
  seen: 'seen.json',
  /** A partitioned table's working files, while it trains. */
  partitions: 'partitions',
  /** A folder for whatever is worked out from the model and worth keeping. It is emptied when the model changes. */
  cache: 'cache',
} as const;

export interface RunManifest<Settings> {
  formatVersion: number;
  /** What was trained: `embeddings`, or a pretraining method's name. */
  kind: string;
  /** Identifies the data that was given to training. */
  fingerprint: string;
  settings: Settings;
  /** How many ranks began the run, if several did. */
  ranks?: number;
}

export interface RunTarget {
  out: string;
  /** Continue from the folder's checkpoint, or start afresh if it has none. */
  resume?: boolean;
  /** Replace the run that the folder holds. */
  overwrite?: boolean;
}

export interface RunRequest<Settings> extends RunTarget {
  kind: string;
  fingerprint: string;
  defaults: Settings;
  /** What the user asked for. A resumed run must agree with it, budget apart, and keeps its own settings otherwise. */
  given: Partial<Settings>;
  /** Whether the default batch size is that of all the ranks together. Otherwise it is each one's, as a given one is. */
  sizedForRanks?: boolean;
}

function checkRanksAgree<Settings>({ out, kind, fingerprint, given }: RunRequest<Settings>): void {
  const requests = ranks().gather(JSON.stringify([out, kind, fingerprint, given]));
  const other = requests.findIndex((request) => request !== requests[0]);
  if (other < 0) return;
  throw new KgError(
    'KG_MISMATCH',
    `Ranks 0 and ${other} were given other settings or data`,
    'Give all the same command and files, or set KG_MPI=off if each has its own run',
  );
}

/** A graph may move, since its fingerprint is compared. */
const withoutPlaces = (key: string, value: unknown): unknown => (key === 'store' ? undefined : value);

/** A run folder. It holds its own copy of the graph, so it outlives any change to the store. */
export class Run<Settings extends TrainingSettings = TrainingSettings> {
  private constructor(
    readonly folder: string,
    readonly manifest: RunManifest<Settings>,
    /** Whether training goes on from a checkpoint. */
    readonly resuming = false,
  ) {}

  get settings(): Settings {
    return this.manifest.settings;
  }

  path(file: keyof typeof RUN_FILES): string {
    return join(this.folder, RUN_FILES[file]);
  }

  static async open<Settings extends TrainingSettings>(folder: string): Promise<Run<Settings>> {
    const file = join(folder, RUN_FILES.manifest);
    if (!existsSync(file))
      throw new KgError(
        'KG_NOT_FOUND',
        `There is no run at ${folder}`,
        'Give the folder that training was given as --out',
      );
    let manifest: RunManifest<Settings>;
    try {
      manifest = JSON.parse(await readFile(file, 'utf8'));
    } catch (cause) {
      throw new InputError({ file }, 'this is not valid JSON', 'Restore the file, or train again', { cause });
    }
    if (!manifest?.formatVersion || !manifest.settings)
      throw new InputError({ file }, 'this does not describe a keplm run', 'Give another folder');
    if (manifest.formatVersion > RUN_FORMAT_VERSION) {
      throw new KgError(
        'KG_UNSUPPORTED',
        `The run at ${folder} has format version ${manifest.formatVersion}, and this keplm reads up to ${RUN_FORMAT_VERSION}`,
        'Upgrade keplm',
      );
    }
    return new Run(folder, manifest);
  }

  /** Settles what a run will be, and refuses one that would clash with the folder's content. It writes nothing. */
  static async plan<Settings extends TrainingSettings>(request: RunRequest<Settings>): Promise<Run<Settings>> {
    refuseUnjoinedRanks();
    checkRanksAgree(request);
    const { count } = ranks();
    const { manifest, resuming } = await onLeader(() => Run.settle(request, count));
    return new Run(request.out, manifest, resuming);
  }

  private static async settle<Settings extends TrainingSettings>(
    request: RunRequest<Settings>,
    rankCount: number,
  ): Promise<Run<Settings>> {
    const { out, kind, fingerprint, resume, overwrite, defaults } = request;
    if (resume && overwrite)
      throw new KgError('KG_USAGE', '--resume and --overwrite contradict each other', 'Give one of them');
    const files = existsSync(out)
      ? (await readdir(out)).filter((name) => name !== `${RUN_FILES.manifest}.partial`)
      : [];
    if (files.length > 0 && !files.includes(RUN_FILES.manifest)) {
      throw new KgError(
        'KG_EXISTS',
        `The folder ${out} holds files and is not a run`,
        'Give a new or empty folder as --out',
      );
    }
    const earlier = files.length > 0 ? await Run.open<Settings>(out) : undefined;
    if (earlier && !resume && !overwrite) {
      throw new KgError(
        'KG_EXISTS',
        `The folder ${out} already holds a run`,
        'Continue it with --resume, replace it with --overwrite, or give another --out',
      );
    }
    const resuming = Boolean(resume) && files.includes(RUN_FILES.checkpoint);
    const continued = resume ? earlier : undefined;
    const { batchSize: each } = request.given;
    const began = continued ? (continued.manifest.ranks ?? 1) : rankCount;
    // A resumed run keeps its step, whether its command is repeated as it was or made to fit the present ranks.
    const sharers = each && each * rankCount === continued?.settings.batchSize ? rankCount : began;
    const given = { ...request.given, batchSize: each && each * sharers };
    continued?.checkContinuedBy({ ...request, given });
    const usual = { ...defaults, batchSize: defaults.batchSize * (request.sizedForRanks ? 1 : rankCount) };
    const settings = overlaySettings(continued?.settings ?? usual, given);
    checkSettings(settings);
    const manifest = { formatVersion: RUN_FORMAT_VERSION, kind, fingerprint, settings };
    return new Run(out, { ...manifest, ...(began > 1 && { ranks: began }) }, resuming);
  }

  /** Writes the folder. Call it once nothing more can refuse the run: it removes an earlier run's files. */
  begin(graph?: IndexedGraph): Promise<void> {
    return onLeader(() => this.writeFolder(graph));
  }

  private async writeFolder(graph?: IndexedGraph): Promise<void> {
    await mkdir(this.folder, { recursive: true });
    if (!this.resuming) {
      for (const name of Object.values(RUN_FILES)) {
        if (name !== RUN_FILES.manifest) await rm(join(this.folder, name), { recursive: true, force: true });
      }
    }
    await writeAtomically(this.path('manifest'), [`${JSON.stringify(this.manifest, null, 2)}\n`]);
    if (graph && !this.resuming) await writeGraphFile(this.path('graph'), graph);
  }

  checkData(fingerprint: string): void {
    if (fingerprint === this.manifest.fingerprint) return;
    throw new KgError(
      'KG_MISMATCH',
      `The run at ${this.folder} was trained on other data (fingerprint ${this.manifest.fingerprint}, not ${fingerprint})`,
      'Give the data it was trained on, or start a new run',
    );
  }

  async loadGraph(): Promise<IndexedGraph> {
    if (!this.resuming) this.checkHasModel();
    return readGraphFile(this.path('graph'));
  }

  /** Fills the parameters, by name, from the best model. */
  async loadModel(parameters: readonly Parameter[]): Promise<void> {
    this.checkHasModel();
    await SafetensorsFile.use(this.path('model'), async (file) => {
      for (const { name, data } of parameters) await file.readInto(name, data);
    });
  }

  private checkHasModel(): void {
    if (existsSync(this.path('model'))) return;
    throw new KgError(
      'KG_NOT_FOUND',
      `The run at ${this.folder} has no model yet`,
      'Continue its training with --resume',
    );
  }

  private checkContinuedBy({ kind, fingerprint, given }: RunRequest<Settings>): void {
    const refuse = (difference: string): never => {
      throw new KgError(
        'KG_MISMATCH',
        `The run at ${this.folder} ${difference}`,
        'Resume it as it was started, or give another --out',
      );
    };
    if (kind !== this.manifest.kind) refuse(`trains ${this.manifest.kind}, not ${kind}`);
    this.checkData(fingerprint);
    for (const [name, value] of Object.entries(definedOnly(given))) {
      const [before, now] = [this.settings[name as keyof Settings], value].map((setting) =>
        JSON.stringify(name === 'batchSize' ? Number(setting) / (this.manifest.ranks ?? 1) : setting, withoutPlaces),
      );
      if (before !== now && !BUDGET_KEYS.includes(name))
        refuse(`was started with ${flagOf(name)} ${before}, not ${now}`);
    }
  }
}
