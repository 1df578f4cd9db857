import type { Document, EntityText, Triple } from 'keplm/core';
import { linkCountTriple } from './linker/names';
import { MAX_PHRASE_TOKENS, NONE, PhraseIndex } from './linker/phrase-index';
import { Tokens } from './linker/tokens';
import { StringCounts, StringTable } from './string-table';

/** The relation from a Wikipedia article to each that it links. */
const LINKS_TO = 'links to';

/** Whether the document is a wiki's page, whose links have titles for ids. */
const isPage = ({ title, entities, relations, words }: Document): boolean =>
  title !== undefined && !words && !relations.length && !!entities.length && entities.every((e) => e.id === e.name);

/** How many documents hold each phrase, linked or not. Returns the count for a phrase, however it is spelled. */
async function countDocuments(
  documents: AsyncIterable<Document> | Iterable<Document>,
  phrases: StringTable,
): Promise<(phrase: string) => number> {
  const [index, tokens] = [new PhraseIndex(phrases.length), new Tokens()];
  for (let at = 0; at < phrases.length; at++) index.add(tokens.read(phrases.get(at)), tokens.count, at);
  index.finish(undefined, 1);
  const [counts, lastSeen] = [new Int32Array(index.rowCount), new Int32Array(index.rowCount)];
  const found = new Int32Array(2 * MAX_PHRASE_TOKENS);
  let number = 0;
  for await (const { text } of documents) {
    number++;
    tokens.read(text);
    for (let first = 0; first < tokens.count; first++) {
      for (let at = index.phrasesAt(tokens, first, found) - 2; at >= 0; at -= 2) {
        if (lastSeen[found[at]] !== number) counts[found[at]]++;
        lastSeen[found[at]] = number;
      }
    }
  }
  return (phrase) => {
    const row = index.find(tokens.read(phrase));
    return row === NONE ? 0 : counts[row];
  };
}

/**
 * The graph that an annotated corpus implies: its entities, its facts, and how often each phrase marks each entity,
 * which a linker takes as its priors. An entity without an id has its name for one. A wiki's page is an entity too,
 * described by its first paragraph. `read` is called twice. An id may have several texts, which a store adds up.
 */
export async function* graphOfCorpus(
  read: () => AsyncIterable<Document> | Iterable<Document>,
  redirects: Iterable<[title: string, article: string]> = [],
): AsyncGenerator<Triple | EntityText> {
  const [ids, phrases, facts, links] = [new StringTable(), new StringTable(), new StringTable(), new StringCounts()];
  const isNew = (table: StringTable, key: string): boolean => table.length === table.intern(key);
  for await (const document of read()) {
    const { title, text, entities, mentions, relations } = document;
    const idOf = (entity: number): string => entities[entity].id ?? entities[entity].name;
    for (const [at, { name, types }] of entities.entries()) {
      if (isNew(ids, idOf(at))) yield { id: idOf(at), name, ...(types && { types }) };
    }
    const marked = mentions.map(
      ({ start, end, entity }) => `${ids.intern(idOf(entity))} ${phrases.intern(text.slice(start, end))}`,
    );
    for (const pair of new Set(marked)) links.add(pair);
    for (const { head, relation, tail } of relations) {
      const key = `${ids.intern(idOf(head))} ${ids.intern(idOf(tail))} ${relation}`;
      if (isNew(facts, key)) yield { head: idOf(head), relation, tail: idOf(tail) };
    }
    if (title === undefined || !isPage(document)) continue;
    ids.intern(title);
    yield { id: title, name: title, description: text.split('\n', 1)[0] };
    for (const { name } of entities) if (name !== title) yield { head: title, relation: LINKS_TO, tail: name };
  }
  for (const [title, article] of redirects) if (ids.indexOf(article) >= 0) yield { id: article, aliases: [title] };
  const documentsWith = await countDocuments(read(), phrases);
  for (const [pair, count] of links) {
    const [entity, index] = pair.split(' ').map(Number);
    const [id, phrase] = [ids.get(entity), phrases.get(index)];
    if (phrase !== id) yield { id, aliases: [phrase] };
    yield linkCountTriple(id, phrase, count, Math.max(count, documentsWith(phrase)));
  }
}
