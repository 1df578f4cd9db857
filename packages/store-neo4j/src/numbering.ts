import { foldLabel } from 'keplm/core';
import type { DictionaryName, StagedGraph, StagedTerms } from 'keplm/store';
import type { Manifest } from './graph-state';
import { keyOf, KINDS, TABLES, type NodeKind } from './schema';

export const NONE = -1;

/** The `order` and the `index` that each term of an import has in the graph, and how many of each there then are. */
export class Numbering {
  readonly order: Int32Array;
  readonly index: Int32Array;

  constructor(
    private readonly staged: StagedTerms,
    public terms = 0,
    public linked = 0,
  ) {
    this.order = new Int32Array(staged.count).fill(NONE);
    this.index = new Int32Array(staged.count).fill(NONE);
  }

  /** Numbers that an unfinished import gave out are not kept: it gives out the same ones again. */
  keep(term: number, order: number | null, index: number | null): void {
    if (order !== null && order < this.terms) this.order[term] = order;
    if (index !== null && index < this.linked) this.index[term] = index;
  }

  numberTheRest(): this {
    const { order, index } = this;
    for (let term = 0; term < order.length; term++) if (order[term] === NONE) order[term] = this.terms++;
    for (const term of this.staged.linked) if (index[term] === NONE) index[term] = this.linked++;
    return this;
  }
}

/** Of a graph that holds exactly this import. */
export function manifestOf({ terms, stats, count }: StagedGraph): Manifest {
  return {
    terms: { entity: terms.entity.count, relation: terms.relation.count, value: terms.value.count },
    linked: { entity: stats.entities, relation: stats.relations },
    rows: Object.fromEntries(TABLES.map(({ role, split, type }) => [type, count(role, split)])),
    repeatedRows: stats.repeatedRows,
    split: stats.split,
  };
}

export type PropertyType = 'string' | 'string[]' | 'int';
export type NodeProperties = Record<string, string | string[] | number | undefined>;

const TEXT_PROPERTIES = {
  index: 'int',
  name: 'string',
  aliases: 'string[]',
  description: 'string',
  types: 'string[]',
  foldedName: 'string',
  foldedAliases: 'string[]',
} as const;

/** All but `graph`, which every node has. */
export function propertiesOf({ name, key, fullKey }: NodeKind): Record<string, PropertyType> {
  return {
    [key]: 'string',
    [fullKey]: 'string',
    order: 'int',
    ...(name !== 'value' && TEXT_PROPERTIES),
    ...(name === 'entity' && { foldedId: 'string', neighbors: 'int' }),
  };
}

export function nodeOf(staged: StagedGraph, of: DictionaryName, numbering: Numbering, term: number): NodeProperties {
  const { id, name, aliases, description, types } = staged.terms[of].text(term);
  const [key, order] = [keyOf(id), numbering.order[term]];
  const fullId = key === id ? undefined : id;
  if (of === 'value') return { [KINDS.value.key]: key, [KINDS.value.fullKey]: fullId, order };
  const foldedId = foldLabel(id);
  return {
    id: key,
    fullId,
    order,
    index: numbering.index[term] === NONE ? undefined : numbering.index[term],
    name,
    aliases,
    description,
    types,
    foldedName: name && foldLabel(name),
    foldedAliases: aliases?.map(foldLabel),
    foldedId: foldedId === id ? undefined : foldedId,
    neighbors: of === 'entity' ? staged.neighbors[term] : undefined,
  };
}
