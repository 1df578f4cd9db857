import {
  degreeDistribution,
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
  type SplitRecord,
  type StoredTriple,
  type TermKind,
  type TriplePattern,
  type TripleRole,
} from 'keplm/core';
import type { OpenOptions } from 'keplm/store';
import { Change } from './change';
import { Connection } from './connection';
import { emptyManifest, incomplete, readState, requireState, type Graph, type GraphOptions } from './graph-state';
import { importBatches } from './import';
import { matchTriples } from './match';
import { countReachable, listLongTail, neighborCounts } from './neighbors';
import { sum } from './progress';
import { writeSplits } from './replace-splits';
import { checkGraphName, ensureSchema, GRAPH_LABEL, TABLES } from './schema';
import { readSnapshot } from './snapshot';
import { describe, findByLabel, listTexts, search } from './texts';
import { View } from './view';

/** The graph as it is now, which must be whole. */
export async function viewOf(graph: Graph, { create, resplit }: OpenOptions = {}): Promise<View> {
  const state = await (create ? readState(graph) : requireState(graph));
  if (!state) await ensureSchema(graph.connection);
  else if (!state.complete && !(resplit && state.pending === 'split')) throw incomplete(graph, state);
  else if (state.needsIndexes) {
    await ensureSchema(graph.connection);
    await graph.connection.write(`MATCH (g:${GRAPH_LABEL} {name: $graph}) REMOVE g.needsIndexes`, {
      graph: graph.name,
    });
  }
  return new View(graph, state ?? { manifest: emptyManifest(), complete: true });
}

class Neo4jStore implements GraphStore {
  /** That of the latest snapshot, in whose indexes new splits are given. */
  private snapshotRevision?: string;

  constructor(
    private readonly graph: Graph,
    private readonly options: OpenOptions,
  ) {}

  private view(): Promise<View> {
    return viewOf(this.graph, this.options);
  }

  import(batches: AsyncIterable<GraphBatch>, control: ImportControl = {}): Promise<ImportCounts> {
    this.snapshotRevision = undefined;
    return importBatches(this.graph, batches, control);
  }

  async replaceSplits(triples: IndexedGraph['triples'], record: SplitRecord, control: JobControl = {}): Promise<void> {
    const change = await Change.begin(this.graph, { kind: 'split', basedOn: this.snapshotRevision }, control);
    this.snapshotRevision = undefined;
    await writeSplits(change, triples, record);
  }

  async stats(): Promise<GraphStats> {
    const view = await this.view();
    const { terms, linked, rows, repeatedRows, split } = view.manifest;
    const bySplit = (role: TripleRole): number[] =>
      TABLES.filter((table) => table.role === role).map(({ type }) => rows[type]);
    const [train, valid, test] = bySplit('fact');
    return {
      entities: linked.entity,
      relations: linked.relation,
      triples: { train, valid, test },
      literals: sum(bySplit('literal')),
      negatives: sum(bySplit('negative')),
      unlinkedEntities: terms.entity - linked.entity,
      repeatedRows,
      degrees: degreeDistribution(await neighborCounts(view)),
      ...(split && { split }),
    };
  }

  async *triples(pattern: TriplePattern = {}): AsyncGenerator<StoredTriple[]> {
    yield* matchTriples(await this.view(), pattern);
  }

  async *texts(of: TermKind, { descriptions = true } = {}): AsyncGenerator<EntityText[]> {
    yield* listTexts(await this.view(), of, descriptions);
  }

  async describe(of: TermKind, ids: readonly string[]): Promise<(EntityText | undefined)[]> {
    return describe(await this.view(), of, ids);
  }

  async findByLabel(of: TermKind, label: string): Promise<EntityText[]> {
    return findByLabel(await this.view(), of, label);
  }

  async search(text: string, limit: number): Promise<SearchHit[]> {
    return search(await this.view(), text, limit);
  }

  async countNeighbors(id: string, options: NeighborCountOptions = {}): Promise<number> {
    return countReachable(await this.view(), id, options);
  }

  async longTail(options: LongTailOptions = {}): Promise<RankedEntity[]> {
    return listLongTail(await this.view(), options);
  }

  async snapshot({ descriptions = false } = {}): Promise<IndexedGraph> {
    const view = await this.view();
    this.snapshotRevision = view.state.revision;
    return readSnapshot(view, descriptions);
  }

  close(): Promise<void> {
    return this.graph.connection.close();
  }
}

/** Opens one graph of a Neo4j database. Any number of processes may read it, while none is changing it. */
export async function openNeo4jStore(options: GraphOptions & OpenOptions): Promise<GraphStore> {
  const graph = { name: checkGraphName(options.graph), connection: await Connection.open(options) };
  try {
    if (!options.create) await viewOf(graph, options);
    return new Neo4jStore(graph, options);
  } catch (error) {
    await graph.connection.close();
    throw error;
  }
}
