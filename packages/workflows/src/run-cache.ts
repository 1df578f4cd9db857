// Results that are slow to work out, kept in a run's cache folder under a hash of all that they depend on.
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { appendFile, mkdir, readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { ranks, type Reporter } from 'keplm/core';
import type { RankJournal, Standing } from 'keplm/evaluation';
import type { Run } from 'keplm/trainer';

/** Part of each file's name, so that no file of another version is read. */
const FORMAT_VERSION = 1;
const READ_ONLY = ['EACCES', 'EPERM', 'EROFS'];

export type CacheKey = (string | ArrayBufferView | undefined)[];

/** A JSON value on each line. Lines are only ever added, and one that a crash cut short is passed over. */
export class CacheFile<Entry> {
  private readonly path: string;
  private writable = true;

  constructor(
    run: Run,
    kind: string,
    key: CacheKey,
    private readonly reporter?: Reporter,
  ) {
    const hash = createHash('sha256');
    for (const part of key) hash.update((part ?? '') as string | Uint8Array).update('\0');
    this.path = join(run.path('cache'), `${kind}-v${FORMAT_VERSION}-${hash.digest('hex').slice(0, 16)}.jsonl`);
  }

  async read(): Promise<Entry[]> {
    if (!existsSync(this.path)) return [];
    return (await readFile(this.path, 'utf8')).split('\n').flatMap((line) => {
      try {
        return [JSON.parse(line) as Entry];
      } catch {
        return [];
      }
    });
  }

  async add(entry: Entry): Promise<void> {
    if (!this.writable || ranks().rank > 0) return;
    try {
      await mkdir(dirname(this.path), { recursive: true });
      await appendFile(this.path, `\n${JSON.stringify(entry)}`);
    } catch (error) {
      if (!READ_ONLY.includes((error as NodeJS.ErrnoException).code ?? '')) throw error;
      this.writable = false;
      this.reporter?.message(`${dirname(this.path)} cannot be written, so nothing is kept for next time.`);
    }
  }
}

export async function openRankJournal(run: Run, key: CacheKey, reporter?: Reporter): Promise<RankJournal> {
  const file = new CacheFile<[number, Standing][]>(run, 'ranks', key, reporter);
  return { done: new Map((await file.read()).flat()), add: (standings) => file.add(standings) };
}
