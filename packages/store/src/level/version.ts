import { degreeDistribution, KgError, type GraphStats, type JobControl } from 'keplm/core';
import { storageError, type Database } from './folder';
import { endPage, PagedArray, pageKey, PageReader, PageWriter, type Extent } from './pages';

export const FORMAT = 1;
const MANIFEST_KEY = 'manifest';
const AFTER_ALL_PAGES = 'q';

/** The one key that is ever overwritten. Pages that it does not name are not part of the store. */
interface Manifest {
  format: number;
  /** No committed extent has ever used this page or a later one. */
  nextPage: number;
  arrays: Record<string, Extent>;
  stats: GraphStats;
}

const emptyManifest = (): Manifest => ({
  format: FORMAT,
  nextPage: 0,
  arrays: {},
  stats: {
    entities: 0,
    relations: 0,
    triples: { train: 0, valid: 0, test: 0 },
    literals: 0,
    negatives: 0,
    unlinkedEntities: 0,
    repeatedRows: { train: 0, valid: 0, test: 0 },
    degrees: degreeDistribution(new Int32Array(0)),
  },
});

/** Compacting any range, even an empty one, first moves all recent writes into a synced table file. */
const flushLog = (db: Database): Promise<void> => db.compactRange('a', 'a');

/** The store as one commit left it: a set of named arrays. */
export class Version {
  readonly reader: PageReader;
  readonly manifest: Manifest;
  /** False until a first import has finished. */
  readonly exists: boolean;

  constructor(
    readonly db: Database,
    readonly folder: string,
  ) {
    const stored = db.getSync(MANIFEST_KEY);
    this.exists = stored !== undefined;
    this.manifest = stored ? (JSON.parse(stored.toString()) as Manifest) : emptyManifest();
    this.reader = new PageReader(db, folder);
    if (this.manifest.format > FORMAT) {
      const problem = `The store at ${folder} has format ${this.manifest.format}, and this keplm reads up to ${FORMAT}`;
      throw new KgError('KG_UNSUPPORTED', problem, 'Upgrade keplm');
    }
  }

  /** Empty where there is none of that name. */
  array(name: string): PagedArray {
    return new PagedArray(this.reader, this.manifest.arrays[name]);
  }

  /** Deletes the pages of replaced arrays and of unfinished imports, and gives their disk space back. */
  async sweep(): Promise<void> {
    const extents = Object.values(this.manifest.arrays).filter(({ bytes }) => bytes > 0);
    extents.sort((a, b) => a.page - b.page);
    for (let next = 0; next <= extents.length; next++) {
      const gte = pageKey(next === 0 ? 0 : endPage(extents[next - 1]));
      const lt = next === extents.length ? AFTER_ALL_PAGES : pageKey(extents[next].page);
      if (gte === lt || (await this.db.keys({ gte, lt, limit: 1 }).all()).length === 0) continue;
      // A file that held the manifest as well as these deletions would span live pages, and have them all rewritten.
      await flushLog(this.db);
      await this.db.clear({ gte, lt });
      await this.db.compactRange(gte, lt);
    }
  }
}

/** The next version in the making. Nothing of it shows until its manifest is written. */
export class Draft {
  readonly writer: PageWriter;
  readonly stats: GraphStats;
  private readonly arrays: Record<string, Extent>;

  private constructor(
    readonly base: Version,
    readonly control: JobControl,
  ) {
    this.writer = new PageWriter(base.db, base.manifest.nextPage, () => this.checkStop());
    this.stats = structuredClone(base.manifest.stats);
    this.arrays = { ...base.manifest.arrays };
  }

  /** Commits all that `change` writes, or none of it. `onCommit` runs before the old pages go. */
  static async run<Result>(
    base: Version,
    control: JobControl,
    change: (draft: Draft) => Promise<Result>,
    onCommit: (version: Version) => void,
  ): Promise<Result> {
    const draft = new Draft(base, control);
    let current = base;
    try {
      await base.sweep();
      const result = await change(draft);
      await draft.commit();
      onCommit((current = new Version(base.db, base.folder)));
      return result;
    } catch (error) {
      throw storageError(base.folder, error);
    } finally {
      // Leftover pages harm nothing, and the next change sweeps again: the outcome must not hang on this.
      await Promise.allSettled([draft.writer.settled()]);
      if (current.exists) await Promise.allSettled([current.sweep()]);
    }
  }

  checkStop(): void {
    if (this.control.signal?.aborted) {
      throw new KgError('KG_INTERRUPTED', 'Stopped, and the store is as it was', 'Run the command again to do it');
    }
  }

  /** `values` is written in the background, and must not change. */
  put(name: string, values: ArrayBufferView): void {
    this.arrays[name] = this.writer.write(values);
  }

  /** Names what has been appended through `writer`. */
  finish(name: string): void {
    this.arrays[name] = this.writer.finish();
  }

  /** An array as this draft has it, once `writer` has settled. */
  array(name: string): PagedArray {
    return new PagedArray(new PageReader(this.base.db, this.base.folder), this.arrays[name]);
  }

  private async commit(): Promise<void> {
    const { db } = this.base;
    await this.writer.settled();
    // A synced write covers only the newest log file, so the pages must be safe before it.
    await flushLog(db);
    this.checkStop();
    const [nextPage] = this.writer.position;
    const manifest: Manifest = { format: FORMAT, nextPage, arrays: this.arrays, stats: this.stats };
    await db.put(MANIFEST_KEY, Buffer.from(JSON.stringify(manifest)), { sync: true });
  }
}
