import { createHash } from 'node:crypto';
import { StringColumn } from './string-column';
import { SPLITS, type EntityText, type HeldOutSplit, type Split, type Triple } from './triple';

/** [count, 3]: head, relation and tail as dense indexes. */
export type IndexedTriples = Int32Array;

/** The entities or the relations of a graph, by dense index. */
export interface Vocabulary {
  ids: StringColumn;
  names: StringColumn;
  /** Present only where it was asked for: descriptions can outweigh the rest of a graph tenfold. */
  descriptions?: StringColumn;
}

/**
 * A graph as models see it. It holds exactly the entities and relations that occur in a fact or a labelled negative
 * of some split. Literals, and ids known only from a text file, are left out: they must not become candidates.
 */
export interface IndexedGraph {
  entities: Vocabulary;
  relations: Vocabulary;
  triples: Record<Split, IndexedTriples>;
  /** Triples labelled as false, for triple classification. Empty where the source has none. */
  negatives: Record<HeldOutSplit, IndexedTriples>;
}

/** Identifies the ids and the facts of each split. Runs and results record it. */
export function fingerprintGraph({ entities, relations, triples }: IndexedGraph): string {
  const hash = createHash('sha256');
  const parts = [entities.ids, relations.ids].flatMap(({ bytes, offsets }) => [bytes, offsets]);
  for (const part of [...parts, ...SPLITS.map((split) => triples[split])]) hash.update(`${part.length}:`).update(part);
  return hash.digest('hex').slice(0, 16);
}

export interface GraphContent extends Partial<Record<Split, readonly Triple[]>> {
  negatives?: Partial<Record<HeldOutSplit, readonly Triple[]>>;
  entities?: readonly EntityText[];
  relations?: readonly EntityText[];
}

/** Indexes a small graph held in memory, numbering ids as they first occur. Large ones come from a store. */
export function indexGraph(content: GraphContent): IndexedGraph {
  const entities = new Map<string, number>();
  const relations = new Map<string, number>();
  const intern = (ids: Map<string, number>, id: string): number => ids.get(id) ?? ids.set(id, ids.size).size - 1;
  const index = (triples: readonly Triple[] = []): IndexedTriples =>
    Int32Array.from(
      triples
        .filter(({ literal }) => !literal)
        .flatMap((t) => [intern(entities, t.head), intern(relations, t.relation), intern(entities, t.tail)]),
    );
  const vocabulary = (indexes: Map<string, number>, texts: readonly EntityText[] = []): Vocabulary => {
    const ids = [...indexes.keys()];
    const textOf = new Map(texts.map((text) => [text.id, text]));
    return {
      ids: StringColumn.from(ids),
      names: StringColumn.from(ids.map((id) => textOf.get(id)?.name ?? '')),
      descriptions: StringColumn.from(ids.map((id) => textOf.get(id)?.description ?? '')),
    };
  };
  const triples = { train: index(content.train), valid: index(content.valid), test: index(content.test) };
  const negatives = { valid: index(content.negatives?.valid), test: index(content.negatives?.test) };
  return {
    entities: vocabulary(entities, content.entities),
    relations: vocabulary(relations, content.relations),
    triples,
    negatives,
  };
}
