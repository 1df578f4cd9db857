import {
  type Document,
  type DocumentEntity,
  type EntityText,
  type GraphStore,
  type IndexedGraph,
  type JobControl,
  KgError,
  type Mention,
  type Triple,
  type Vocabulary,
  silentReporter,
} from 'keplm/core';
import { mergeEntities, plainDocument } from '../document-builder';
import { type Question, choose } from './choose';
import type { FactIndex } from './facts';
import { Lexicon } from './lexicon';
import { LINK_COUNT } from './names';
import { NONE } from './phrase-index';
import { type Spot, type SpotOptions, Spotter } from './spotter';

const WIKIDATA_ID = /^Q\d+$/;

/**
 * Links text to a graph. It is synchronous, holds all that it needs in memory, and knows only the training facts.
 * It numbers entities and relations as the graph's snapshot does; entities with text and no fact follow those.
 */
export class Linker {
  readonly facts: FactIndex;
  readonly relations: Vocabulary;
  private readonly spotter: Spotter;

  private constructor(private readonly lexicon: Lexicon) {
    [this.facts, this.relations] = [lexicon.facts, lexicon.relations];
    this.spotter = new Spotter(lexicon.names);
  }

  /** The store may be closed afterwards. */
  static async fromStore(store: GraphStore, control?: JobControl): Promise<Linker> {
    return (await Linker.readStore(store, control))();
  }

  /** The same in two steps. Closing the store between them frees its caches before the last table is made. */
  static async readStore(
    store: GraphStore,
    { reporter = silentReporter, signal }: JobControl = {},
  ): Promise<() => Linker> {
    const lexicon = new Lexicon(await store.snapshot());
    const progress = reporter.task('Indexing names', lexicon.ids.length);
    try {
      for await (const page of store.triples({ relation: LINK_COUNT, role: 'literal' })) {
        for (const triple of page) lexicon.addLinkCount(triple);
      }
      let done = 0;
      for await (const page of store.texts('entity', { descriptions: false })) {
        // A store that answers from memory never lets a signal's handler run.
        if (signal) await new Promise(setImmediate);
        if (signal?.aborted) throw new KgError('KG_INTERRUPTED', 'Indexing the names was stopped', 'Run it again');
        for (const text of page) lexicon.addText(text);
        progress.update((done += page.length));
      }
      return () => new Linker(lexicon.finish());
    } finally {
      progress.finish();
    }
  }

  /** `texts` add aliases and types to the snapshot's names. Of the `literals`, the link counts are used. */
  static fromGraph(graph: IndexedGraph, texts: Iterable<EntityText> = [], literals: Iterable<Triple> = []): Linker {
    const lexicon = new Lexicon(graph);
    for (const triple of literals) if (triple.relation === LINK_COUNT) lexicon.addLinkCount(triple);
    for (const text of texts) lexicon.addText(text);
    return new Linker(lexicon.finish());
  }

  get entityCount(): number {
    return this.lexicon.ids.length;
  }

  /** The entity's number, or -1 if the graph has no such id. */
  indexOf(id: string | undefined): number {
    return id === undefined ? NONE : this.lexicon.ids.indexOf(id);
  }

  /** Its name is its id where it has no other. */
  entity(entity: number): DocumentEntity & { id: string } {
    const [id, types] = [this.lexicon.ids.get(entity), this.lexicon.types(entity)];
    const name = this.lexicon.ownName(entity) ?? id;
    return types ? { id, name, types } : { id, name };
  }

  /** The entities that go by exactly this name, however common a word it is, the likeliest first. */
  candidates(name: string): number[] {
    const { names } = this.lexicon;
    const entities = new Set<number>();
    for (let row = names.find(name); row !== NONE; row = names.phrases.next(row)) entities.add(names.entity(row));
    return [...entities];
  }

  /** Where the text holds names, before any is settled or dropped as an ordinary word. */
  spot(text: string, options?: SpotOptions): Spot[] {
    return this.spotter.spot(text, options);
  }

  /** The text's mentions, in order and without overlaps. Here `entity` is the linker's number. */
  mentions(text: string, options: SpotOptions = {}): Mention[] {
    const questions: Question[] = [];
    const places = new Map<number, number>();
    const spots = this.spot(text, options);
    // A name means one thing throughout a text, but "apple" is asked about apart from "Apple".
    const asked = spots.map(({ row, doubtful, capitalised }) => {
      const key = capitalised ? row : ~row;
      const place = places.get(key) ?? questions.push({ row, doubtful }) - 1;
      places.set(key, place);
      questions[place].doubtful &&= doubtful;
      return place;
    });
    const choices = choose(questions, this.lexicon.names, this.facts, options.accept);
    const mentions: Mention[] = [];
    spots.forEach(({ start, end }, at) => {
      const { entity, supported } = choices[asked[at]];
      if (supported || !questions[asked[at]].doubtful) mentions.push({ start, end, entity });
    });
    return mentions;
  }

  /** Finds the mentions, in place of any that a document had, and labels each pair with the graph's facts. */
  link(source: string | Document, options?: SpotOptions): Document {
    const document = typeof source === 'string' ? plainDocument(source) : source;
    const places = new Map<number, number>();
    const mentions = this.mentions(document.text, options);
    for (const mention of mentions) {
      if (!places.has(mention.entity)) places.set(mention.entity, places.size);
      mention.entity = places.get(mention.entity) as number;
    }
    const entities = Array.from(places.keys(), (entity) => this.entity(entity));
    return this.label({ ...document, entities, mentions, relations: [] }, places);
  }

  /**
   * Keeps a document's mentions and its own labels, gives its entities the graph's ids where the graph has them, and
   * adds the graph's facts between them. Any other entity stays as it was.
   */
  resolve(document: Document): Document {
    const questions = document.entities.map((entity, at) => this.questionOf(entity, at, document));
    const entities = choose(questions, this.lexicon.names, this.facts).map(({ entity }, at) => {
      const own = document.entities[at];
      return entity === NONE ? own : { ...this.entity(entity), ...(own.types && { types: own.types }) };
    });
    const resolved = mergeEntities({ ...document, entities, relations: document.relations.filter((r) => !r.distant) });
    const places = new Map<number, number>();
    resolved.entities.forEach(({ id }, at) => {
      const entity = this.indexOf(id);
      if (entity !== NONE && !places.has(entity)) places.set(entity, at);
    });
    return this.label(resolved, places);
  }

  private questionOf({ id, name }: DocumentEntity, at: number, { text, mentions }: Document): Question {
    const entity = this.indexOf(id ?? name);
    if (entity !== NONE) return { row: NONE, entity };
    // Another Wikidata item of the same name is another thing.
    if (id !== undefined && WIKIDATA_ID.test(id) && WIKIDATA_ID.test(this.lexicon.ids.get(0))) return { row: NONE };
    let row = this.lexicon.names.find(name);
    for (const mention of id === undefined && row === NONE ? mentions : []) {
      if (mention.entity === at && row === NONE) row = this.lexicon.names.find(text.slice(mention.start, mention.end));
    }
    return { row };
  }

  /** `places` gives the document's index of each of the graph's entities in it. */
  private label(document: Document, places: Map<number, number>): Document {
    const own = new Set(document.relations.map(({ head, relation, tail }) => `${head} ${tail} ${relation}`));
    this.facts.among(places, (head, index, tail) => {
      const relation = this.relations.ids.get(index);
      if (own.size > 0 && own.has(`${head} ${tail} ${relation}`)) return;
      document.relations.push({ head, relation, tail, distant: true });
    });
    return document;
  }
}

/** How many documents are looked at to tell an annotated corpus from a raw one. */
const SAMPLED_DOCUMENTS = 100;

/**
 * Links raw documents and resolves annotated ones. In an annotated corpus, a document without mentions is taken at
 * its word.
 */
export async function* linkDocuments(
  documents: AsyncIterable<Document>,
  linker: Linker,
  options?: SpotOptions,
): AsyncGenerator<Document> {
  let isAnnotated = false;
  let sample: Document[] | undefined = [];
  const link = (document: Document): Document =>
    isAnnotated || document.mentions.length > 0 ? linker.resolve(document) : linker.link(document, options);
  for await (const document of documents) {
    if (!sample) yield link(document);
    else if (sample.push(document) === SAMPLED_DOCUMENTS || document.mentions.length > 0) {
      isAnnotated = document.mentions.length > 0;
      yield* sample.map(link);
      sample = undefined;
    }
  }
  yield* (sample ?? []).map(link);
}
