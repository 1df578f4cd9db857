import { createHash } from 'node:crypto';
import { Random, type GraphStore, type JobControl, type Mention } from 'keplm/core';
import { LINK_COUNT, Linker, StringTable } from 'keplm/corpus';
import { stopIfAborted } from 'keplm/tasks';

export interface KnowledgeQuery {
  /** The most facts for one mention. */
  maxFacts: number;
  /** Leave out everyday words, such as "dog", even where the graph has facts of them. */
  namesOnly?: boolean;
  /** With it, the facts are dealt out among the subjects at random. Each keeps its number of them. */
  shuffleSeed?: number;
}

/** A longer value is prose, and would crowd out the other facts. */
const MAX_LITERAL_CHARACTERS = 100;
/** The cells of a fact. A literal's tail is its value's number, with the bits inverted. */
const [RELATION, TAIL, CELLS] = [0, 1, 2];

/** An id that stands in for a name: the last part of an IRI, with spaces for underscores and slashes. */
const wordsOfId = (id: string): string =>
  id
    .replace(/^https?:.*[/#](?=.)/, '')
    .replace(/^\/.*/, (path) => path.replace(/[/.]+/g, ' '))
    .replaceAll('_', ' ')
    .trim();

/** RDF's `"chat"@fr` and `"3"^^<IRI>` without their wrapping. */
const valueOf = (literal: string): string => /^"(.*)"(@[\w-]+|\^\^<.*>)$/s.exec(literal)?.[1] ?? literal;

/** K-BERT's knowledge query: finds subjects in a text, and gives the first few training facts of each in words. */
export class SubjectFacts {
  /** Relations and literal values, in words. */
  private readonly words = new StringTable();
  private readonly counts: Int32Array;
  /** [entities + 1]: where each subject's facts start. */
  private readonly starts: Int32Array;
  /** [facts, CELLS] */
  private cells = new Int32Array(0);

  private constructor(
    readonly linker: Linker,
    readonly query: KnowledgeQuery,
  ) {
    this.counts = new Int32Array(linker.entityCount);
    this.starts = new Int32Array(linker.entityCount + 1);
  }

  /** The store may be closed afterwards. */
  static async fromStore(store: GraphStore, query: KnowledgeQuery, control: JobControl = {}): Promise<SubjectFacts> {
    const facts = new SubjectFacts(await Linker.fromStore(store, control), query);
    const relations = new Map<string, number>();
    for await (const page of store.texts('relation', { descriptions: false }))
      for (const { id, name } of page) relations.set(id, facts.words.intern(name || wordsOfId(id)));
    const literals = await facts.readLiterals(store, relations, control);
    facts.layOut(relations, literals);
    if (query.shuffleSeed !== undefined) facts.shuffle(new Random(query.shuffleSeed));
    return facts;
  }

  /** Of all subjects together. */
  get size(): number {
    return this.cells.length / CELLS;
  }

  /** Changes with any fact that could be injected, and with any entity's name. */
  fingerprint(): string {
    const hash = createHash('sha256').update(this.starts).update(this.cells);
    for (let word = 0; word < this.words.length; word++) hash.update(`${this.words.get(word)}\n`);
    for (let entity = 0; entity < this.counts.length; entity++) hash.update(`${this.nameOf(entity)}\n`);
    return hash.digest('hex').slice(0, 16);
  }

  /** In order. As in the paper, a name of one character is none. */
  mentions(text: string): Mention[] {
    return this.linker
      .mentions(text, { commonWords: !this.query.namesOnly, accept: (entity) => this.counts[entity] > 0 })
      .filter(({ start, end }) => end - start > 1);
  }

  idOf(entity: number): string {
    return this.linker.entity(entity).id;
  }

  factsOf(entity: number): { relation: string; tail: string }[] {
    return Array.from({ length: this.counts[entity] }, (_, at) => {
      const cell = CELLS * (this.starts[entity] + at);
      const tail = this.cells[cell + TAIL];
      return {
        relation: this.words.get(this.cells[cell + RELATION]),
        tail: tail < 0 ? this.words.get(~tail) : this.nameOf(tail),
      };
    });
  }

  private nameOf(entity: number): string {
    const { id, name } = this.linker.entity(entity);
    return name === id ? wordsOfId(id) : name;
  }

  /** Counts each subject's facts, and returns the literals among them in pages of [count, 1 + CELLS], subject first. */
  private async readLiterals(
    store: GraphStore,
    relations: Map<string, number>,
    { signal }: JobControl,
  ): Promise<Int32Array[]> {
    const { linker, counts } = this;
    const { maxFacts } = this.query;
    counts.forEach((_, entity) => (counts[entity] = Math.min(maxFacts, linker.facts.count(entity, 'out'))));
    const pages: Int32Array[] = [];
    for await (const page of store.triples({ role: 'literal', split: 'train' })) {
      // A store that answers from memory never lets a signal's handler run.
      if (signal) await new Promise(setImmediate);
      stopIfAborted(signal);
      const kept: number[] = [];
      for (const { head, relation, tail } of page) {
        const [subject, value] = [linker.indexOf(head), valueOf(tail)];
        if (relation === LINK_COUNT || counts[subject] >= maxFacts || value.length > MAX_LITERAL_CHARACTERS) continue;
        counts[subject]++;
        kept.push(subject, relations.get(relation)!, ~this.words.intern(value));
      }
      pages.push(Int32Array.from(kept));
    }
    return pages;
  }

  /** A subject's links come first, and then its literals, each in the store's order. */
  private layOut(relations: Map<string, number>, literals: Int32Array[]): void {
    const { linker, counts, starts } = this;
    counts.forEach((count, entity) => (starts[entity + 1] = starts[entity] + count));
    const cells = (this.cells = new Int32Array(CELLS * starts[counts.length]));
    const next = starts.slice();
    const add = (subject: number, relation: number, tail: number): void => {
      const cell = CELLS * next[subject]++;
      cells[cell + RELATION] = relation;
      cells[cell + TAIL] = tail;
    };
    const linkWords = Array.from(linker.relations.ids, (id) => relations.get(id)!);
    counts.forEach((count, entity) => {
      for (const [, relation, tail] of linker.facts.of(entity, 'out', count)) add(entity, linkWords[relation], tail);
    });
    for (const page of literals) for (let at = 0; at < page.length; at += 3) add(page[at], page[at + 1], page[at + 2]);
  }

  private shuffle(random: Random): void {
    const { cells } = this;
    const order = random.permutation(this.size);
    this.cells = cells.map((_, at) => cells[CELLS * order[Math.floor(at / CELLS)] + (at % CELLS)]);
  }
}
