import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readdir, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { InputError, KgError } from 'keplm/core';
import { writeAtomically } from 'keplm/engine';
import { flagOf, RUN_FILES, type Metrics, type RunTarget } from 'keplm/trainer';
import type { FinetuneResult } from '../tasks/finetune';
import type { Arm, PinnedArm } from './arms';

const FORMAT_VERSION = 1;
const FILES = { record: 'compare.json', runs: 'runs' };
const KEPT_OF_A_RUN: string[] = [RUN_FILES.manifest, RUN_FILES.log];

export interface FinishedRun extends Pick<FinetuneResult, 'metric' | 'counts' | 'trainSeconds'> {
  arm: PinnedArm;
  seed: number;
  metrics: Metrics;
  jackknife: number[];
}

interface ComparisonRecord {
  formatVersion: number;
  /** What all runs share. A file is there as the hash of its content. */
  settings: Record<string, unknown>;
  runs: FinishedRun[];
}

/** As it would be read back, and so without undefined fields. */
const asStored = <Value>(value: Value): Value => JSON.parse(JSON.stringify(value));

async function readRecord(file: string): Promise<ComparisonRecord> {
  const text = await readFile(file, 'utf8');
  let record: ComparisonRecord;
  try {
    record = JSON.parse(text);
  } catch (cause) {
    throw new InputError({ file }, 'this is not valid JSON', 'Restore the file, or give another --out', { cause });
  }
  if (!record?.settings || !Array.isArray(record.runs))
    throw new InputError({ file }, 'this does not describe a comparison', 'Give another --out');
  if (record.formatVersion > FORMAT_VERSION)
    throw new KgError('KG_UNSUPPORTED', `${file} has format version ${record.formatVersion}`, 'Upgrade keplm');
  return record;
}

/** A comparison's folder: the scores of its finished runs, and the checkpoint of the one in hand. */
export class Ledger {
  private constructor(
    private readonly folder: string,
    private readonly record: ComparisonRecord,
  ) {}

  static async open({ out, resume, overwrite }: RunTarget, settings: object, arms: readonly Arm[]): Promise<Ledger> {
    if (resume && overwrite)
      throw new KgError('KG_USAGE', '--resume and --overwrite contradict each other', 'Give one of them');
    const files = existsSync(out) ? (await readdir(out)).filter((name) => name !== `${FILES.record}.partial`) : [];
    if (files.length > 0 && !files.includes(FILES.record)) {
      const problem = `The folder ${out} holds files and is not a comparison`;
      throw new KgError('KG_EXISTS', problem, 'Give a new or empty folder as --out');
    }
    const earlier = files.length > 0 ? await readRecord(join(out, FILES.record)) : undefined;
    const fresh = new Ledger(out, { formatVersion: FORMAT_VERSION, settings: { ...asStored(settings) }, runs: [] });
    // One that failed before it trained anything has nothing to lose.
    if (!earlier || (earlier.runs.length === 0 && !files.includes(FILES.runs))) return fresh.save();
    if (overwrite) {
      await rm(join(out, FILES.runs), { recursive: true, force: true });
      return fresh.save();
    }
    if (!resume) {
      const remedy = 'Continue it with --resume, replace it with --overwrite, or give another --out';
      throw new KgError('KG_EXISTS', `The folder ${out} already holds a comparison`, remedy);
    }
    const ledger = new Ledger(out, earlier);
    ledger.checkContinuedBy(fresh.record.settings, arms);
    return ledger;
  }

  find({ name }: Arm, seed: number): FinishedRun | undefined {
    return this.record.runs.find((run) => run.arm.name === name && run.seed === seed);
  }

  /** An arm that was defined anew must not go on from its namesake's checkpoint. */
  folderOf(arm: Arm, seed: number): string {
    const name = arm.name.replace(/[^\p{L}\p{N}+]+/gu, '-').slice(-40);
    const hash = createHash('sha256').update(JSON.stringify(arm)).digest('hex').slice(0, 6);
    return join(this.folder, FILES.runs, `${name}-${hash}-seed${seed}`);
  }

  async add(run: FinishedRun): Promise<void> {
    this.record.runs.push(asStored(run));
    await this.save();
  }

  /** Of a finished run, only its settings and its log stay. */
  async dropWeights(arm: Arm, seed: number): Promise<void> {
    for (const name of Object.values(RUN_FILES))
      if (!KEPT_OF_A_RUN.includes(name))
        await rm(join(this.folderOf(arm, seed), name), { recursive: true, force: true });
  }

  private async save(): Promise<this> {
    await mkdir(this.folder, { recursive: true });
    await writeAtomically(join(this.folder, FILES.record), [`${JSON.stringify(this.record, null, 2)}\n`]);
    return this;
  }

  private checkContinuedBy(settings: Record<string, unknown>, arms: readonly Arm[]): void {
    const { settings: before, runs } = this.record;
    for (const name of Object.keys({ ...before, ...settings }))
      if (!isDeepStrictEqual(before[name], settings[name]))
        this.refuse(`was started with another ${name === 'task' ? name : flagOf(name)}`);
    for (const arm of arms)
      if (runs.some((run) => run.arm.name === arm.name && !isDeepStrictEqual(run.arm, asStored(arm))))
        this.refuse(`was started with another model or graph for "${arm.name}"`);
  }

  private refuse(difference: string): never {
    const remedy = 'Resume it as it was started, or give another --out';
    throw new KgError('KG_MISMATCH', `The comparison at ${this.folder} ${difference}`, remedy);
  }
}
