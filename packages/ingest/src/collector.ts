import { type EntityText, type GraphBatch, type Split, type Triple, type TripleRole, packTriples } from 'keplm/core';
import type { TextFile } from './text-file';

/** Where a triple goes in the store. */
export interface Place {
  split: Split;
  role: TripleRole;
}

/** What a reader is told about its file. */
export interface ReadContext extends Place {
  /** Which column is which: letters such as `htr`, or the header's names for head, relation and tail. */
  columns?: string;
  /** Whether the first row names the columns. Decided from its words by default. */
  header?: boolean;
  separator?: string;
  encoding?: string;
  /** The language of names and descriptions, where a file has several. */
  language: string;
  /** Makes an entity of each plain value in a Chinese encyclopedia dump. */
  linkValues?: boolean;
  /** Decides which items of a Wikidata dump are read, given the title of their page on each site. */
  keepItem?: (item: { id: string; links: number; pageOn(site: string): string | undefined }) => boolean;
  /** Tells the user of a choice made for them. */
  note(text: string): void;
}

export type Reader = (file: TextFile, context: ReadContext) => AsyncIterable<GraphBatch>;

/** Gathers what a parser finds, row by row, into batches. */
export class Collector {
  private groups: (Place & { triples: Triple[] })[] = [];
  private texts: Record<'entity' | 'relation', EntityText[]> = { entity: [], relation: [] };

  constructor(private readonly place: Place) {}

  add(head: string, relation: string, tail: string, { split, role }: Place = this.place): void {
    let group = this.groups.find((known) => known.split === split && known.role === role);
    if (!group) this.groups.push((group = { split, role, triples: [] }));
    group.triples.push({ head, relation, tail });
  }

  literal(head: string, relation: string, value: string): void {
    this.add(head, relation, value, { split: this.place.split, role: 'literal' });
  }

  text(text: EntityText, of: 'entity' | 'relation' = 'entity'): void {
    this.texts[of].push(text);
  }

  *flush(): Generator<GraphBatch> {
    for (const { triples, split, role } of this.groups) yield packTriples(triples, split, role);
    this.groups = [];
    for (const kind of ['entity', 'relation'] as const) {
      if (this.texts[kind].length > 0) yield { kind: 'text', of: kind, texts: this.texts[kind] };
    }
    this.texts = { entity: [], relation: [] };
  }
}

/** Reads a format that has a record on each line. `parse` throws a `BadRow` before it collects anything. */
export async function* readRows(
  file: TextFile,
  place: Place,
  parse: (row: string, found: Collector) => void,
): AsyncGenerator<GraphBatch> {
  const found = new Collector(place);
  const parseRow = (row: string): void => parse(row, found);
  for await (const block of file.blocks()) {
    for (const row of file.linesOf(block)) if (/\S/.test(row)) file.attempt(row, parseRow);
    yield* found.flush();
  }
}
