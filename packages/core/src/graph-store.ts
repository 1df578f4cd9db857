import type { GraphBatch, TripleRole } from './batch';
import type { IndexedGraph } from './indexed-graph';
import type { DegreeDistribution, LongTailCut } from './long-tail';
import type { JobControl } from './reporter';
import type { StringColumn } from './string-column';
import type { EntityText, Split, Triple } from './triple';

export type TermKind = 'entity' | 'relation';

/** `out` follows triples from head to tail, `in` from tail to head. */
export const DIRECTIONS = ['both', 'out', 'in'] as const;
export type Direction = (typeof DIRECTIONS)[number];

/** Triple rows. `read` is the sum of the other two. */
export interface ImportCounts {
  read: number;
  stored: number;
  /** Rows that their split already held, from this import or an earlier one. */
  duplicates: number;
}

/** `literal` and `negative` are present only where true. */
export interface StoredTriple extends Triple {
  split: Split;
  negative?: boolean;
}

/** An absent field matches anything. */
export interface TriplePattern {
  head?: string;
  relation?: string;
  tail?: string;
  split?: Split;
  role?: TripleRole;
}

/** How `kg split` divided a store. */
export interface SplitRecord {
  mode: 'transductive' | 'inductive';
  seed: number;
}

export interface GraphStats {
  /** Those of the snapshot: they occur in a fact or a labelled negative. */
  entities: number;
  relations: number;
  triples: Record<Split, number>;
  literals: number;
  negatives: number;
  /** Ids that have only text or literals. Queries find them; models never see them. */
  unlinkedEntities: number;
  /** Facts that occurred more than once in the import that brought them, counted once for each extra row. */
  repeatedRows: Record<Split, number>;
  degrees: DegreeDistribution;
  split?: SplitRecord;
}

/** What a store knows beyond its triples and text, and a copy of it keeps. */
export interface GraphOrigin extends Pick<GraphStats, 'split' | 'repeatedRows'> {
  /** The ids of its snapshot, in order. Each must occur in a link that is imported. */
  linked: Record<TermKind, StringColumn>;
}

export interface ImportControl extends JobControl {
  /** Where the batches are a whole store. Into an empty one, this gives the same snapshot and the same figures. */
  origin?: GraphOrigin;
}

export interface NeighborCountOptions {
  /** Default 1. */
  hops?: number;
  /** Default `both`. */
  direction?: Direction;
  /** Counting stops here, and the answer is then the cap itself. */
  cap?: number;
}

export interface LongTailOptions extends LongTailCut {
  /** Only entities that have this type. */
  type?: string;
  /** Only entities at either end of a training triple of this relation. */
  relation?: string;
  limit?: number;
}

export interface RankedEntity {
  id: string;
  /** The id, where there is no name. */
  name: string;
  neighbors: number;
}

export interface SearchHit extends RankedEntity {
  /** The id, name or alias that matched best. */
  matched: string;
}

/**
 * A graph at rest. Every argument is an exact id, and an unknown one matches nothing: names and suggestions are
 * layered on top, once for all back ends. The conformance suite in the store package is the full definition.
 */
export interface GraphStore {
  /**
   * Adds all the batches or, if reading them throws or the signal fires, nothing. A later name or description replaces
   * an earlier one; aliases and types accumulate; empty text says nothing. Existing dense indexes stay as they are.
   * A back end that writes in several transactions refuses all reading from the first of them until the last.
   */
  import(batches: AsyncIterable<GraphBatch>, control?: ImportControl): Promise<ImportCounts>;

  /**
   * Replaces the facts of every split by these, given in the snapshot's indexes. From then on, a training row that is
   * held out counts as a duplicate, so that repeating an import cannot leak the answers.
   */
  replaceSplits(triples: IndexedGraph['triples'], record: SplitRecord, control?: JobControl): Promise<void>;

  stats(): Promise<GraphStats>;

  /** Matching triples in pages, literals and negatives included unless `role` says otherwise. The order is stable. */
  triples(pattern?: TriplePattern): AsyncIterable<StoredTriple[]>;

  /** Every known id in pages, with whatever text it has. Descriptions come along unless turned off. */
  texts(of: TermKind, options?: { descriptions?: boolean }): AsyncIterable<EntityText[]>;

  /** The text of each id, or undefined for an unknown one. */
  describe(of: TermKind, ids: readonly string[]): Promise<(EntityText | undefined)[]>;

  /** Those with a name or an alias that equals `label` under `foldLabel`, without their descriptions. */
  findByLabel(of: TermKind, label: string): Promise<EntityText[]>;

  /** Entities whose id, name or alias holds `text`: by `matchRank`, then the best connected first. */
  search(text: string, limit: number): Promise<SearchHit[]>;

  /** Distinct other entities within reach over training facts. */
  countNeighbors(id: string, options?: NeighborCountOptions): Promise<number>;

  /** Fewest neighbours first, then in the snapshot's order. A percentile is of the entities that pass the filters. */
  longTail(options?: LongTailOptions): Promise<RankedEntity[]>;

  /** Entities and relations are numbered as they first occurred in a link; triples sort by head, tail and relation. */
  snapshot(options?: { descriptions?: boolean }): Promise<IndexedGraph>;

  close(): Promise<void>;
}
