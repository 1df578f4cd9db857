import { setTimeout as sleep } from 'node:timers/promises';
import type { Reporter, TextSpan } from 'keplm/core';
import type { Indexing, Sentence, TreeWord } from 'keplm/report';
import { revisionOf } from 'keplm/store';
import type { SubjectFacts } from 'keplm/zoo';
import { namedAt } from '../resolve-names';
import type { StoreLease } from './store-lease';

/** K-BERT's default. */
const MAX_FACTS = 2;
/** How long a request waits for the names before it answers with their progress. */
const PATIENCE_MS = 1000;

const segmenter = new Intl.Segmenter('zh', { granularity: 'word' });

const wordsOf = (text: string): string[] =>
  Array.from(segmenter.segment(text), ({ segment }) => segment).filter((word) => word.trim() !== '');

/** The tree that K-BERT would build, with words for tokens. */
async function treeOf(facts: SubjectFacts, text: string): Promise<Sentence['tree']> {
  const words: string[] = [];
  const add = (stretch: string): TextSpan => ({ start: words.length, end: words.push(...wordsOf(stretch)) });
  let done = 0;
  const offers = facts.mentions(text).flatMap(({ start, end, entity }) => {
    add(text.slice(done, start));
    const mention = add(text.slice(start, (done = end)));
    return facts.factsOf(entity).map((fact) => {
      const [relation, tail] = [wordsOf(fact.relation), wordsOf(fact.tail)];
      return { mention, entity: facts.idOf(entity), relation, tail, ids: [...relation, ...tail].map(() => 0) };
    });
  });
  add(text.slice(done));
  const blanks = words.map(() => 0);
  const { places, softPositions, branches } = (await import('keplm/zoo')).sentenceTree(
    { ids: blanks, segmentIds: blanks },
    offers,
  );
  const numbered = (own: string[], first: number): TreeWord[] =>
    own.map((word, at) => ({ text: word, position: softPositions[first + at] }));
  return {
    trunk: words.map((word, at) => ({ text: word, position: softPositions[places[at]] })),
    branches: offers.map(({ mention, entity, relation, tail }, at) => ({
      ...mention,
      entity,
      relation: numbered(relation, branches[at].start),
      tail: numbered(tail, branches[at].start + relation.length),
    })),
  };
}

async function read(facts: SubjectFacts, text: string, commonWords: boolean): Promise<Sentence> {
  const { linker } = facts;
  const { entities, mentions, relations } = linker.link(text, { commonWords });
  const named = entities.map(({ id, name }) => ({ id: id!, name }));
  const relationNames = new Map(Array.from(linker.relations.ids, (id, at) => [id, namedAt(linker.relations, at).name]));
  return {
    text,
    mentions: mentions.map(({ start, end, entity }) => ({ start, end, ...named[entity] })),
    facts: relations.map(({ head, relation, tail }) => ({
      head: named[head],
      relationName: relationNames.get(relation)!,
      tail: named[tail],
    })),
    tree: await treeOf(facts, text),
  };
}

/** Links sentences as `kg link` and K-BERT do. It reads the store's names when first asked, and again after a change. */
export class SentenceLinker {
  private index?: { revision: string; facts: Promise<SubjectFacts> };
  private share = 0;
  private readonly stop = new AbortController();

  constructor(private readonly lease: StoreLease) {}

  async link(text: string, commonWords: boolean): Promise<Sentence | Indexing> {
    const revision = await this.lease.use(revisionOf);
    if (this.index?.revision !== revision) this.index = { revision, facts: this.readFacts() };
    const facts = await Promise.race([this.index.facts, sleep(PATIENCE_MS, undefined, { ref: false })]).catch(
      (error) => {
        this.index = undefined;
        throw error;
      },
    );
    return facts ? read(facts, text, commonWords) : { indexing: { share: this.share } };
  }

  async close(): Promise<void> {
    this.stop.abort();
    await Promise.allSettled([this.index?.facts]);
  }

  private async readFacts(): Promise<SubjectFacts> {
    this.share = 0;
    const reporter: Reporter = {
      message: () => undefined,
      task: (_, total = 1) => ({ update: (done) => (this.share = Math.min(1, done / total)), finish: () => undefined }),
    };
    const { SubjectFacts } = await import('keplm/zoo');
    return this.lease.use((store) =>
      SubjectFacts.fromStore(store, { maxFacts: MAX_FACTS }, { reporter, signal: this.stop.signal }),
    );
  }
}
