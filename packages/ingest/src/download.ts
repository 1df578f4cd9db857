import { createHash } from 'node:crypto';
import { createReadStream, existsSync, statSync } from 'node:fs';
import { mkdir, open, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { type JobControl, KgError, formatBytes, silentReporter } from 'keplm/core';
import type { Dataset, DatasetFile } from './catalogue';

/** Tries in a row that may bring no new byte. */
const MAX_FRUITLESS_TRIES = 3;

export function datasetFolder(name: string): string {
  const { KG_CACHE_DIR, XDG_CACHE_HOME } = process.env;
  return join(KG_CACHE_DIR || join(XDG_CACHE_HOME || join(homedir(), '.cache'), 'keplm'), 'datasets', name);
}

const sizeOf = (path: string): number => statSync(path, { throwIfNoEntry: false })?.size ?? 0;

/** Adds to `partial` whatever it lacks. Throws a TypeError, as `fetch` does, if the connection fails. */
async function fetchRest({ url, name }: DatasetFile, partial: string, control: JobControl): Promise<void> {
  const { reporter = silentReporter, signal } = control;
  const have = sizeOf(partial);
  // Ranges count the bytes as sent, so they must be sent as they are stored.
  const headers: Record<string, string> = { 'accept-encoding': 'identity' };
  const versionFile = `${partial}.version`;
  if (have > 0) {
    headers.range = `bytes=${have}-`;
    // If the file has changed since, this makes the server send all of it.
    const version = await readFile(versionFile, 'utf8').catch(() => '');
    if (version) headers['if-range'] = version;
  }
  const response = await fetch(url, { headers, signal });
  const resumes = response.status === 206 && response.headers.get('content-range')?.startsWith(`bytes ${have}-`);
  if (!response.body || !(resumes || response.status === 200)) {
    await response.body?.cancel();
    if (have > 0 && (response.status === 416 || response.status === 206)) {
      await rm(partial);
      return fetchRest({ url, name }, partial, control);
    }
    const remedy = 'Try again later, or fetch the file another way and import it by its path';
    throw new KgError('KG_NETWORK', `${url} answered with status ${response.status}`, remedy);
  }
  const strongTag = response.headers.get('etag')?.replace(/^W\/.*/, '');
  if (!resumes) await writeFile(versionFile, strongTag || (response.headers.get('last-modified') ?? ''));

  let done = resumes ? have : 0;
  const length = Number(response.headers.get('content-length'));
  const task = reporter.task(`Downloading ${name}`, length ? done + length : undefined);
  const file = await open(partial, resumes ? 'a' : 'w');
  try {
    for await (const chunk of response.body as unknown as AsyncIterable<Uint8Array>) {
      await file.appendFile(chunk);
      task.update((done += chunk.length), formatBytes(done));
    }
  } finally {
    task.finish();
    await file.close();
  }
  await rm(versionFile, { force: true });
}

async function fetchWithRetries(file: DatasetFile, partial: string, control: JobControl): Promise<void> {
  let furthest = sizeOf(partial);
  for (let fruitless = 0; ;) {
    try {
      return await fetchRest(file, partial, control);
    } catch (error) {
      const remedy = 'Run the command again to resume';
      if (control.signal?.aborted) throw new KgError('KG_INTERRUPTED', 'The download was stopped', remedy);
      const { name, cause = error } = error as Error;
      if (name !== 'TypeError') throw error;
      fruitless = sizeOf(partial) > furthest ? 0 : fruitless + 1;
      furthest = Math.max(furthest, sizeOf(partial));
      if (fruitless < MAX_FRUITLESS_TRIES) continue;
      const problem = `${file.url} could not be downloaded (${(cause as Error).message})`;
      throw new KgError('KG_NETWORK', problem, remedy, { cause: error });
    }
  }
}

async function matchesChecksum(path: string, { sha256 }: DatasetFile): Promise<boolean> {
  if (sha256 === undefined) return true;
  const hash = createHash('sha256');
  await pipeline(createReadStream(path), hash);
  return hash.digest('hex') === sha256.toLowerCase();
}

/** Fetches the files that the cache lacks, and returns the paths of all. A file gets its name only once it is whole. */
export async function downloadDataset(dataset: Dataset, control: JobControl = {}): Promise<string[]> {
  const folder = datasetFolder(dataset.name);
  await mkdir(folder, { recursive: true });
  for (const file of dataset.files) {
    const path = join(folder, file.name);
    if (existsSync(path) && (await matchesChecksum(path, file))) continue;
    control.reporter?.message(`Downloading ${file.url} to ${folder}`);
    const partial = `${path}.part`;
    await fetchWithRetries(file, partial, control);
    if (!(await matchesChecksum(partial, file))) {
      await rm(partial);
      const remedy = 'Run the command again. If it fails again, the file has changed at its source';
      throw new KgError('KG_MISMATCH', `${file.url} does not have the checksum in the catalogue`, remedy);
    }
    await rename(partial, path);
  }
  return dataset.files.map(({ name }) => join(folder, name));
}
