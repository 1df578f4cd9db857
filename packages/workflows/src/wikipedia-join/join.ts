// Builds a graph as Wikidata5M was built. Each dump is read once, and neither texts nor facts are held in memory.
import {
  KgError,
  packTriples,
  silentReporter,
  unpackTriples,
  type EntityText,
  type GraphBatch,
  type JobControl,
  type TextBatch,
  type Triple,
  type TripleBatch,
} from 'keplm/core';
import { corpusBytes, pageTitle, readWikiPages, type WikiPage } from 'keplm/corpus';
import type { ReadOptions } from 'keplm/ingest';
import { HashIndex } from './hash-index';
import { Spool } from './spool';

export interface WikipediaOptions {
  /** A Wikipedia XML dump, or WikiExtractor's output. Its lead sections describe the entities, and the rest are dropped. */
  wikipedia: string;
  /** That wiki, as site links name it. By default it is the language's, such as `enwiki`. */
  site?: string;
}

export interface WikipediaCounts {
  site: string;
  /** Without a page: there is no site link, or its page is missing or a redirect. */
  entities: Record<'kept' | 'withoutPage' | 'tooShort', number>;
  /** Links between entities. Literals are all left out. */
  facts: Record<'kept' | 'dropped', number>;
}

type JoinOptions = WikipediaOptions & JobControl & Pick<ReadOptions, 'language' | 'text'> & { store: string };
type SetAside = TextBatch | (Pick<TripleBatch, 'kind' | 'split' | 'role'> & { triples: Triple[] });

const FEWEST_WORDS = 5;
/** Enough to hold that many words. */
const COUNTED_CHARACTERS = 300;
const TEXTS_IN_A_BATCH = 1024;
const ITEM_ID = /^Q[1-9]\d{0,8}$/;

/** Unicode's word boundaries, which also divide languages that are written without spaces. */
const segmenter = new Intl.Segmenter('en', { granularity: 'word' });

function hasEnoughWords(text: string): boolean {
  let words = 0;
  for (const { isWordLike } of segmenter.segment(text.slice(0, COUNTED_CHARACTERS)))
    if (isWordLike && ++words === FEWEST_WORDS) return true;
  return false;
}

export class WikipediaJoin {
  readonly counts: WikipediaCounts;
  /** From a page's title to its item's number. */
  private readonly itemOf = new HashIndex();
  private readonly kept = new HashIndex();
  private items = 0;

  constructor(private readonly options: JoinOptions) {
    if (options.text?.length)
      throw new KgError('KG_USAGE', '--wikipedia and --text both give descriptions', 'Give one of them');
    const { language = 'en', site = `${language.split('-')[0]}wiki` } = options;
    this.counts = { site, entities: { kept: 0, withoutPage: 0, tooShort: 0 }, facts: { kept: 0, dropped: 0 } };
  }

  /** For the reader of the Wikidata dump. */
  readonly keepItem: NonNullable<ReadOptions['keepItem']> = ({ id, links, pageOn }) => {
    this.items++;
    const title = ITEM_ID.test(id) ? pageOn(this.counts.site) : undefined;
    if (title === undefined) this.counts.facts.dropped += links;
    else this.itemOf.set(pageTitle(title), Number(id.slice(1)));
    return title !== undefined;
  };

  /** `sources` must have been opened with `keepItem`. */
  async *batches(sources: AsyncIterable<GraphBatch>[]): AsyncGenerator<GraphBatch> {
    const { wikipedia, store, reporter = silentReporter } = this.options;
    const progress = reporter.task('Reading pages', await corpusBytes(wikipedia));
    let bytes = 0;
    const pages = readWikiPages(wikipedia, { onBytes: (count) => progress.update((bytes += count)) });
    const spool = await Spool.beside<SetAside>(store.includes('://') ? 'store' : store);
    try {
      // A wrong file should not wait for hours of Wikidata to be found out.
      const first = await pages.next();
      for (const source of sources) for await (const batch of source) await this.setAside(batch, spool);
      if (this.itemOf.size === 0) {
        const remedy = "Give Wikidata's JSON dump, and the pages' wiki as --site";
        throw new KgError('KG_BAD_INPUT', `No entity has a site link to ${this.counts.site}`, remedy);
      }
      yield* this.descriptions(first.done ? [] : [first.value], pages);
      progress.finish();
      if (this.kept.size === 0) {
        const problem = `No page of ${wikipedia} describes an entity that has a site link to ${this.counts.site}`;
        throw new KgError('KG_BAD_INPUT', problem, 'Check that the pages are of that wiki, or give theirs as --site');
      }
      yield* this.survivors(spool);
    } finally {
      progress.finish();
      await pages.return(undefined);
      await spool.close();
    }
  }

  private async setAside(batch: GraphBatch, spool: Spool<SetAside>): Promise<void> {
    if (batch.kind === 'text') await spool.add(batch);
    else if (batch.role !== 'literal')
      await spool.add({ kind: 'triples', split: batch.split, role: batch.role, triples: unpackTriples(batch) });
  }

  private checkStopped(): void {
    if (this.options.signal?.aborted) throw new KgError('KG_INTERRUPTED', 'The import was stopped', 'Run it again');
  }

  private async *descriptions(...parts: (Iterable<WikiPage> | AsyncIterable<WikiPage>)[]): AsyncGenerator<TextBatch> {
    const { entities } = this.counts;
    const texts: EntityText[] = [];
    for (const pages of parts) {
      for await (const page of pages) {
        this.checkStopped();
        const item = page.redirect === undefined ? this.itemOf.get(pageTitle(page.title)) : 0;
        if (item === 0) continue;
        const description = page.lead.replace(/\s+/g, ' ').trim();
        if (!hasEnoughWords(description)) {
          entities.tooShort++;
          continue;
        }
        this.kept.set(`Q${item}`, 1);
        texts.push({ id: `Q${item}`, name: page.title, description });
        if (texts.length === TEXTS_IN_A_BATCH) yield { kind: 'text', of: 'entity', texts: texts.splice(0) };
      }
    }
    yield { kind: 'text', of: 'entity', texts };
    entities.kept = this.kept.size;
    entities.withoutPage = this.items - entities.kept - entities.tooShort;
  }

  /** A label replaces the page's title as the name, but Wikidata's short description must not replace the lead. */
  private async *survivors(spool: Spool<SetAside>): AsyncGenerator<GraphBatch> {
    const { facts } = this.counts;
    const isKept = (id: string): boolean => this.kept.get(id) > 0;
    const progress = (this.options.reporter ?? silentReporter).task('Joining', spool.length);
    let done = 0;
    try {
      for await (const batch of spool.values()) {
        this.checkStopped();
        progress.update(++done);
        if (batch.kind === 'triples') {
          const triples = batch.triples.filter(({ head, tail }) => isKept(head) && isKept(tail));
          facts.kept += triples.length;
          facts.dropped += batch.triples.length - triples.length;
          if (triples.length > 0) yield packTriples(triples, batch.split, batch.role);
        } else if (batch.of === 'relation') yield batch;
        else
          yield {
            ...batch,
            texts: batch.texts.filter(({ id }) => isKept(id)).map((text) => ({ ...text, description: undefined })),
          };
      }
    } finally {
      progress.finish();
    }
  }
}
