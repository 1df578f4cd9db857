import { foldLabel, matchRank, SPLITS, unpackTriples } from 'keplm/core';

const distinct = (values) => [...new Set(values)];

/** The plainest thing that behaves as a GraphStore must: lists, searched from end to end. */
export class NaiveStore {
  rows = [];
  known = { entity: new Map(), relation: new Map() };

  text(of, id) {
    if (!this.known[of].has(id)) this.known[of].set(id, { id });
    return this.known[of].get(id);
  }

  import(batches) {
    const before = this.rows.length;
    for (const batch of batches) {
      if (batch.kind === 'text') batch.texts.forEach((text) => this.addText(batch.of, text));
      else unpackTriples(batch).forEach((triple) => this.addTriple(triple, batch));
    }
    const stored = this.rows.length - before;
    const read = batches.reduce((sum, { count = 0 }) => sum + count, 0);
    return { read, stored, duplicates: read - stored };
  }

  addTriple({ head, relation, tail }, { split, role }) {
    this.text('entity', head);
    this.text('relation', relation);
    if (role !== 'literal') this.text('entity', tail);
    const row = { head, relation, tail, split, role };
    if (this.match(row).length === 0) this.rows.push(row);
  }

  addText(of, { id, name, description, aliases = [], types = [] }) {
    const text = this.text(of, id);
    if (name) text.name = name;
    if (description) text.description = description;
    for (const alias of aliases.filter(Boolean)) text.aliases = distinct([...(text.aliases ?? []), alias]);
    for (const type of types.filter(Boolean)) text.types = distinct([...(text.types ?? []), type]);
  }

  match(pattern) {
    return this.rows.filter((row) => Object.entries(pattern).every(([key, value]) => (value ?? row[key]) === row[key]));
  }

  triples(pattern) {
    return this.match(pattern).map(({ role, ...row }) => (role === 'fact' ? row : { ...row, [role]: true }));
  }

  linked(of) {
    const links = this.rows.filter(({ role }) => role !== 'literal');
    return distinct(links.flatMap(({ head, relation, tail }) => (of === 'entity' ? [head, tail] : [relation])));
  }

  countNeighbors(id, { hops = 1, direction = 'both', cap = Infinity } = {}) {
    let reached = new Set([id]);
    for (let hop = 0; hop < hops; hop++) {
      const next = new Set(reached);
      for (const { head, tail } of this.match({ split: 'train', role: 'fact' })) {
        if (direction !== 'in' && reached.has(head)) next.add(tail);
        if (direction !== 'out' && reached.has(tail)) next.add(head);
      }
      reached = next;
    }
    return Math.min(cap, reached.size - 1);
  }

  ranked(id) {
    return { id, name: this.text('entity', id).name ?? id, neighbors: this.countNeighbors(id) };
  }

  longTail({ maxNeighbors, percentile = maxNeighbors === undefined ? 20 : 100, type, relation, limit }) {
    const ends = this.match({ relation, split: 'train', role: 'fact' }).flatMap(({ head, tail }) => [head, tail]);
    const sorted = this.linked('entity')
      .filter((id) => type === undefined || this.text('entity', id).types?.includes(type))
      .filter((id) => relation === undefined || ends.includes(id))
      .map((id) => this.ranked(id))
      .sort((a, b) => a.neighbors - b.neighbors);
    const last = sorted[Math.ceil((percentile * sorted.length) / 100) - 1];
    return sorted
      .filter(({ neighbors }) => neighbors <= Math.min(last.neighbors, maxNeighbors ?? Infinity))
      .slice(0, limit);
  }

  findByLabel(of, label) {
    return [...this.known[of].values()]
      .filter(({ name, aliases = [] }) => [name, ...aliases].some((own) => own && foldLabel(own) === foldLabel(label)))
      .map(({ description, ...text }) => text);
  }

  search(query, limit) {
    return [...this.known.entity.values()]
      .map(({ id, name, aliases = [] }) => {
        const labels = [name, id, ...aliases].filter(Boolean);
        const ranks = labels.map((label) => matchRank(label, foldLabel(query)));
        const rank = Math.min(...ranks);
        return { ...this.ranked(id), matched: labels[ranks.indexOf(rank)], rank };
      })
      .filter(({ rank }) => rank < Infinity)
      .sort((a, b) => a.rank - b.rank || b.neighbors - a.neighbors)
      .slice(0, limit)
      .map(({ rank, ...hit }) => hit);
  }

  /** In the shape of `plainSnapshot`. */
  snapshot() {
    const [entities, relations] = [this.linked('entity'), this.linked('relation')];
    const vocabulary = (of, ids) => ({
      ids,
      names: ids.map((id) => this.text(of, id).name ?? ''),
      descriptions: ids.map((id) => this.text(of, id).description ?? ''),
    });
    const rows = (role, split) =>
      this.match({ role, split })
        .map((t) => [entities.indexOf(t.head), relations.indexOf(t.relation), entities.indexOf(t.tail)])
        .sort((a, b) => a[0] - b[0] || a[2] - b[2] || a[1] - b[1])
        .flat();
    return {
      entities: vocabulary('entity', entities),
      relations: vocabulary('relation', relations),
      triples: Object.fromEntries(SPLITS.map((split) => [split, rows('fact', split)])),
      negatives: { valid: rows('negative', 'valid'), test: rows('negative', 'test') },
    };
  }
}

/** A snapshot with plain arrays for its columns. */
export function plainSnapshot(graph) {
  const mapValues = (object, change) => Object.fromEntries(Object.entries(object).map(([key, v]) => [key, change(v)]));
  return mapValues(graph, (part) => mapValues(part, (column) => [...column]));
}
