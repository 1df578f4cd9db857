import { SPLITS, type Direction, type Split, type TermKind, type TripleRole } from 'keplm/core';
import { Dictionary } from './dictionary';
import type { PagedArray } from './pages';
import { StoredAdjacency } from './stored-adjacency';
import { StoredTexts } from './stored-texts';
import type { Version } from './version';

export const ROLES = ['fact', 'literal', 'negative'] as const;

/** The triples of one role and split. Links hold dense indexes; literals hold terms, with the tail a value's. */
export interface Table {
  role: TripleRole;
  split: Split;
  /** Rows of [head, relation, tail]. */
  out: StoredAdjacency;
  /** Rows of [tail, relation, head]. */
  in: StoredAdjacency;
}

/** Names the parts of one version. Making it reads nothing. */
export class StoredGraph {
  readonly entity: Dictionary;
  readonly relation: Dictionary;
  readonly value: Dictionary;
  readonly texts: Record<TermKind, StoredTexts>;
  readonly tables: Table[];
  /** Neighbour counts by dense index. */
  readonly degrees: Record<Direction, PagedArray>;

  constructor(readonly version: Version) {
    this.entity = new Dictionary(version, 'entity');
    this.relation = new Dictionary(version, 'relation');
    this.value = new Dictionary(version, 'value');
    this.texts = { entity: new StoredTexts(version, this.entity), relation: new StoredTexts(version, this.relation) };
    this.tables = ROLES.flatMap((role) =>
      SPLITS.map((split) => ({
        role,
        split,
        out: new StoredAdjacency(version, `${role}/${split}/out`),
        in: new StoredAdjacency(version, `${role}/${split}/in`),
      })),
    );
    const degrees = (direction: Direction): PagedArray => version.array(`degrees/${direction}`);
    this.degrees = { both: degrees('both'), out: degrees('out'), in: degrees('in') };
  }

  table(role: TripleRole, split: Split): Table {
    return this.tables[SPLITS.length * ROLES.indexOf(role) + SPLITS.indexOf(split)];
  }

  /** [entityCount]: entities that came after the training facts last changed have no neighbours. */
  neighborCounts(entityCount = this.entity.terms.length): Int32Array {
    const counts = new Int32Array(entityCount);
    counts.set(this.degrees.both.allInts());
    return counts;
  }
}
