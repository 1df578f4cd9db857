// How the answers of `kg query` look to people.
import type { EntityCard, GraphStats, LongTailEntity, Neighbor, RankedEntity, TriplePage } from 'keplm/workflows';
import { printable, table, type Cell } from '../output';

const BAR_CELLS = 40;

const withId = (name: string, id: string): string => (name === id ? id : `${name} (${id})`);
const paragraphs = (...parts: (string | false)[]): string => parts.filter(Boolean).join('\n\n');

/** A table, or a sentence where it would be empty; `more` adds how to see the rest. */
export function listing(header: string[], rows: Cell[][], more = false): string {
  if (rows.length === 0 && !more) return 'Nothing matches.';
  return paragraphs(table(header, rows), more && 'There are more: raise --limit.');
}

export function showStats(stats: GraphStats): string {
  const { triples, degrees, split } = stats;
  const extras: [string, number][] = [
    ['literals', stats.literals],
    ['triples labelled false', stats.negatives],
    ['ids with only text or literals', stats.unlinkedEntities],
  ];
  const counts = [
    ['entities', stats.entities],
    ['relations', stats.relations],
    ...Object.entries(triples).map(([name, count]) => [`${name} triples`, count]),
    ...extras.filter(([, count]) => count > 0),
  ];
  const largest = Math.max(1, ...degrees.bands.map(({ entities }) => entities));
  const bar = (entities: number): string => '#'.repeat(Math.ceil((BAR_CELLS * entities) / largest));
  const bands = degrees.bands.map(({ neighbors, entities }) => [neighbors, entities, bar(entities)]);
  return paragraphs(
    table(['', 'count'], counts),
    split !== undefined && `The split is ${split.mode}, with seed ${split.seed}.`,
    table(['neighbours', 'entities', ''], bands),
    `Neighbours in training triples: mean ${degrees.mean.toFixed(1)}, median ${degrees.median}, most ${degrees.max.toLocaleString('en-US')}.`,
  );
}

export function showNeighbors(neighbors: Neighbor[], more = false): string {
  const rows = neighbors.map((row) => [
    row.direction,
    withId(row.relationName, row.relation),
    withId(row.name, row.id),
  ]);
  return listing(['direction', 'relation', 'entity'], rows, more);
}

export function showCard(card: EntityCard): string {
  const { both, out, in: into } = card.neighbors;
  const lines = [
    withId(card.name, card.id),
    card.description,
    card.aliases.length > 0 ? `Aliases: ${card.aliases.join('; ')}` : '',
    card.types.length > 0 ? `Types: ${card.types.map((type, i) => withId(card.typeNames[i], type)).join('; ')}` : '',
    `Neighbours: ${both.toLocaleString('en-US')} (${out.toLocaleString('en-US')} out, ${into.toLocaleString('en-US')} in)`,
  ];
  const literals = card.literals.map(({ relation, relationName, value }) => [withId(relationName, relation), value]);
  return paragraphs(
    lines.filter(Boolean).map(printable).join('\n'),
    literals.length > 0 && table(['property', 'value'], literals),
    card.facts.length > 0 && `The first facts each way; kg query neighbors lists all:\n${showNeighbors(card.facts)}`,
  );
}

export function showTriples({ triples, more }: TriplePage): string {
  const rows = triples.map((triple) => [
    withId(triple.headName, triple.head),
    withId(triple.relationName, triple.relation),
    triple.literal ? `"${triple.tail}"` : withId(triple.tailName, triple.tail),
    triple.negative ? `${triple.split}, false` : triple.split,
  ]);
  return listing(['head', 'relation', 'tail', 'split'], rows, more);
}

export function showLongTail(entities: RankedEntity[], shown: number): string {
  const rows = entities.slice(0, shown).map(({ id, name, neighbors }) => [id, name, neighbors]);
  return listing(['id', 'name', 'neighbours'], rows, entities.length > shown);
}

export function showCorpusLongTail(entities: LongTailEntity[], shown: number): string {
  const columns = ['id', 'name', 'frequency', 'importance', 'connectivity', 'score'] as const;
  const rows = entities.slice(0, shown).map((entity) => columns.map((column) => entity[column]));
  return listing([...columns], rows, entities.length > shown);
}
