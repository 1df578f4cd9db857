import {
  KgError,
  type EntityText,
  type GraphBatch,
  type GraphStats,
  type GraphStore,
  type ImportControl,
  type ImportCounts,
  type IndexedGraph,
  type JobControl,
  type LongTailOptions,
  type NeighborCountOptions,
  type RankedEntity,
  type SearchHit,
  type Split,
  type SplitRecord,
  type StoredTriple,
  type TermKind,
  type TriplePattern,
  type TripleRole,
  type Vocabulary,
} from 'keplm/core';
import { ABSENT } from './dictionary';
import { noStore, openFolder, storageError, type OpenOptions, type StoreFolder } from './folder';
import { matchTriples } from './match';
import { countReachable, listLongTail } from './neighbors';
import { searchEntities } from './search';
import { StoredGraph } from './stored-graph';
import { Draft, Version } from './version';
import { Import, writeSplits } from './write-graph';

export class LevelStore implements GraphStore {
  private changing = false;

  constructor(
    private readonly folder: StoreFolder,
    /** The latest version. */
    public graph: StoredGraph,
  ) {}

  private async change<Result>(control: JobControl, write: (draft: Draft) => Promise<Result>): Promise<Result> {
    if (this.changing) throw new KgError('KG_BUSY', 'The store is being changed', 'Await one change before the next');
    this.changing = true;
    try {
      return await Draft.run(this.graph.version, control, write, (version) => (this.graph = new StoredGraph(version)));
    } finally {
      this.changing = false;
    }
  }

  import(batches: AsyncIterable<GraphBatch>, control: ImportControl = {}): Promise<ImportCounts> {
    return this.change(control, (draft) => new Import(draft, this.graph, control.origin).run(batches));
  }

  replaceSplits(triples: IndexedGraph['triples'], record: SplitRecord, control: JobControl = {}): Promise<void> {
    return this.change(control, (draft) => writeSplits(draft, this.graph, triples, record));
  }

  async stats(): Promise<GraphStats> {
    return structuredClone(this.graph.version.manifest.stats);
  }

  async *triples(pattern: TriplePattern = {}): AsyncGenerator<StoredTriple[]> {
    yield* matchTriples(this.graph, pattern);
  }

  async *texts(of: TermKind, { descriptions = true } = {}): AsyncGenerator<EntityText[]> {
    yield* this.graph.texts[of].pages(descriptions);
  }

  async describe(of: TermKind, ids: readonly string[]): Promise<(EntityText | undefined)[]> {
    const terms = ids.map((id) => this.graph[of].termOf(id));
    return terms.map((term) => (term === ABSENT ? undefined : this.graph.texts[of].get(term)));
  }

  async findByLabel(of: TermKind, label: string): Promise<EntityText[]> {
    return this.graph.texts[of].findByLabel(label);
  }

  async search(text: string, limit: number): Promise<SearchHit[]> {
    return searchEntities(this.graph, text, limit);
  }

  async countNeighbors(id: string, options: NeighborCountOptions = {}): Promise<number> {
    return countReachable(this.graph, id, options);
  }

  async longTail(options: LongTailOptions = {}): Promise<RankedEntity[]> {
    return listLongTail(this.graph, options);
  }

  async snapshot({ descriptions = false } = {}): Promise<IndexedGraph> {
    const { graph } = this;
    const vocabulary = async (of: TermKind): Promise<Vocabulary> => {
      const terms = graph[of].terms.allInts();
      return {
        ids: graph[of].ids.gather(terms),
        names: graph.texts[of].names.gather(terms),
        ...(descriptions && { descriptions: await graph.texts[of].gatherDescriptions(terms) }),
      };
    };
    const rows = (role: TripleRole, split: Split): Int32Array => graph.table(role, split).out.loadRows();
    return {
      entities: await vocabulary('entity'),
      relations: await vocabulary('relation'),
      triples: { train: rows('fact', 'train'), valid: rows('fact', 'valid'), test: rows('fact', 'test') },
      negatives: { valid: rows('negative', 'valid'), test: rows('negative', 'test') },
    };
  }

  close(): Promise<void> {
    return this.folder.close(!this.graph.version.exists);
  }
}

/** Opens the embedded store in a folder. It admits one user at a time, so close it soon. */
export async function openLevelStore(path: string, options: OpenOptions = {}): Promise<LevelStore> {
  const folder = await openFolder(path, options);
  try {
    const version = new Version(folder.db, path);
    if (!version.exists && !options.create) throw noStore(path);
    return new LevelStore(folder, new StoredGraph(version));
  } catch (error) {
    await folder.close(false);
    throw storageError(path, error);
  }
}

/** Changes with the store's content. Another back end's is told by its figures, which a change of text alone leaves. */
export async function revisionOf(store: GraphStore): Promise<string> {
  return JSON.stringify(store instanceof LevelStore ? store.graph.version.manifest : await store.stats());
}
