import { existsSync, statSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { KgError, type JobControl } from 'keplm/core';
import type { DeviceOptions } from 'keplm/engine';
import { renderReport, type Report } from 'keplm/report';
import { isStoreFolder } from 'keplm/store';
import { publish, realPath } from '../linking/publish';
import { isAddress, parseAddress } from '../neo4j/address';
import { summarizeStore } from './store-summary';

export interface ReportOptions extends DeviceOptions, JobControl {
  /** Stores, by folder or Neo4j address, and run folders, in any order. */
  paths: string[];
  /** The page to write. Its name ends in `.html`. */
  out: string;
  /** The held-out triples that each run ranks. By default, as many as is quick. */
  sample?: number;
  /** How long one run's map and ranking may take before they are left out. Default 2, or no limit with `sample`. */
  maxMinutes?: number;
}

export interface WrittenReport extends Report {
  out: string;
  bytes: number;
}

function isStore(path: string): boolean {
  if (parseAddress(path) || isStoreFolder(path)) return true;
  if (existsSync(join(path, 'run.json'))) return false;
  const remedy = 'Give the folder of kg import --store, or the --out of a training command';
  throw new KgError('KG_NOT_FOUND', `There is no store or run at ${path}`, remedy);
}

function checkOptions({ paths, out, sample = 1, maxMinutes = 1 }: ReportOptions): void {
  const refuse = (problem: string, remedy: string): never => {
    throw new KgError('KG_USAGE', problem, remedy);
  };
  if (paths.length === 0) refuse('There is nothing to report on', 'Give a store or a run');
  // No store, run or data file has such a name, so none can be replaced by a slip.
  if (!/\.html?$/i.test(out) || statSync(out, { throwIfNoEntry: false })?.isDirectory())
    refuse(`The report cannot be written as ${out}`, 'Give --out a file whose name ends in .html');
  if (!Number.isInteger(sample) || sample < 1) refuse(`--sample cannot be ${sample}`, 'Give a whole number above 0');
  if (!(maxMinutes > 0)) refuse(`--max-minutes cannot be ${maxMinutes}`, 'Give a number above 0');
}

/** Writes one self-contained HTML page about stores and runs, and returns what it shows. */
export async function writeReport(options: ReportOptions): Promise<WrittenReport> {
  checkOptions(options);
  const { out, reporter, signal } = options;
  const distinct = new Map(options.paths.map((path) => [isAddress(path) ? path : realPath(path), path]));
  const paths = Array.from(distinct.values(), (path) => ({ path, store: isStore(path) }));
  const report: Report = { stores: [], runs: [] };
  for (const { path, store } of paths) {
    reporter?.message(`Reading ${path}.`);
    if (store) report.stores.push(await summarizeStore(path));
    else report.runs.push(await (await import('./run-summary')).summarizeRun(path, options));
    // Work that never waits lets no signal's handler run.
    await new Promise(setImmediate);
    if (signal?.aborted) throw new KgError('KG_INTERRUPTED', 'Stopped, and no report was written', 'Run it again');
  }
  const page = await renderReport(report);
  await publish(out, (draft) => writeFile(draft, page));
  return { out, bytes: Buffer.byteLength(page), ...report };
}
