import { KgError, silentReporter, type Document, type JobControl, type Random } from 'keplm/core';
import type { Linker } from 'keplm/corpus';
import type { Tokenizer } from 'keplm/encoder';
import { tokenizeWindows, type List, type TokenMention, type TokenWindow } from '../shared';
import { itemsAt } from '../shared/steps';
import { knowledgeSpans } from './spans';

/** Bounds the pool's memory, and the wait before the first step. */
const MOST_WINDOWS = 50_000;
const WINDOWS_AT_ONCE = 1000;
/** How byte-level BPE and SentencePiece mark a space before a token, and WordPiece the lack of one. */
const SPACING = /^(Ġ|▁|##)/;

interface Entry {
  tokenIds: number[];
  /** The entity's. */
  id?: string;
}

/** The distinct mentions of the training text, from which the two-tower scheme draws false spans. */
export class ReplacementPool {
  private readonly shelves = new Map<string, Entry[]>();
  private readonly seen = new Set<string>();

  constructor(
    private readonly tokenizer: Tokenizer,
    private readonly linker?: Linker,
  ) {}

  /** Takes in a seeded sample of the documents. */
  async fill(
    documents: List<Document>,
    maxLength: number,
    random: Random,
    { reporter = silentReporter, signal }: JobControl = {},
  ): Promise<this> {
    const sample = random.permutation(documents.length).subarray(0, MOST_WINDOWS);
    const progress = reporter.task('Gathering mentions', sample.length);
    try {
      for (let first = 0; first < sample.length; first += WINDOWS_AT_ONCE) {
        if (signal?.aborted) throw new KgError('KG_INTERRUPTED', 'Gathering mentions was interrupted', 'Run it again');
        const part = itemsAt(documents, sample.subarray(first, first + WINDOWS_AT_ONCE));
        for (const window of await tokenizeWindows(part, this.tokenizer, maxLength))
          for (const span of knowledgeSpans(window, this.tokenizer)) this.add(window, span);
        progress.update(first + part.length);
      }
    } finally {
      progress.finish();
    }
    return this;
  }

  /** As many tokens that name something else, of the span's type if there are any, and that make no known fact. */
  draw(window: TokenWindow, span: TokenMention, random: Random): number[] | undefined {
    const own = window.ids.slice(span.start, span.end);
    const { id } = window.document.entities[span.entity];
    for (const key of this.shelvesFor(window, span)) {
      const shelf = this.shelves.get(key) ?? [];
      const first = random.below(shelf.length);
      for (let tried = 0; tried < shelf.length; tried++) {
        const entry = shelf[(first + tried) % shelf.length];
        const isSame = (id !== undefined && entry.id === id) || entry.tokenIds.every((token, at) => token === own[at]);
        if (!isSame && !this.isAlsoTrue(window.document, span.entity, entry)) return entry.tokenIds;
      }
    }
    return undefined;
  }

  private add(window: TokenWindow, span: TokenMention): void {
    const entry = { tokenIds: window.ids.slice(span.start, span.end), id: window.document.entities[span.entity].id };
    for (const key of this.shelvesFor(window, span)) {
      const shelved = `${entry.tokenIds}\n${key}`;
      if (this.seen.has(shelved)) continue;
      this.seen.add(shelved);
      if (!this.shelves.has(key)) this.shelves.set(key, []);
      this.shelves.get(key)!.push(entry);
    }
  }

  /** One for each of the span's types, and last the one for any type. */
  private shelvesFor({ ids, document }: TokenWindow, { start, end, entity }: TokenMention): string[] {
    const form = `${end - start}${SPACING.exec(this.tokenizer.tokenOf(ids[start]))?.[0] ?? ''}`;
    return [...(document.entities[entity].types ?? []).map((type) => `${form} ${type}`), form];
  }

  /** Whether the graph gives the entry a relation that `entity` has to another of the document's entities. */
  private isAlsoTrue({ entities, relations }: Document, entity: number, entry: Entry): boolean {
    const { linker } = this;
    if (!linker) return false;
    let found = false;
    for (const { head, relation, tail } of relations) {
      if (head !== entity && tail !== entity) continue;
      const ends = [head, tail].map((end) => linker.indexOf(end === entity ? entry.id : entities[end].id));
      if (ends.includes(-1)) continue;
      linker.facts.among(new Map(ends.map((end) => [end, end])), (from, index) => {
        found ||= from === ends[0] && linker.relations.ids.get(index) === relation;
      });
    }
    return found;
  }
}
