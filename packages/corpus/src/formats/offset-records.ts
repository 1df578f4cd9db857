// Records whose positions count characters.
import type { Document, TextSpan, Word } from 'keplm/core';
import { DocumentBuilder, byPosition, plainDocument } from '../document-builder';
import { type Fields, asInteger, asList, asObject, asObjects, asSpan, asText, asTexts, optional } from './fields';

/** What `kg link` writes. */
export function parseDocument(record: Fields): Document {
  const text = asText(record.text, '"text"');
  const spanOf = ({ start, end }: Fields, what: string): TextSpan => asSpan([start, end], what, text.length);
  const entities = asObjects(record.entities, '"entities"').map(({ id, name, types }) => ({
    ...optional('id', id, asText),
    name: asText(name ?? id, "an entity's name"),
    ...optional('types', types, asTexts),
  }));
  const entityAt = (index: unknown, what: string): number => asInteger(index, what, 0, entities.length - 1);
  const readWords = (words: unknown, what: string): Word[] =>
    asObjects(words, what).map((word, _, { length }) => ({
      ...asSpan([word.start, word.end], 'a word', text.length),
      ...optional('head', word.head, (head) => asInteger(head, "a word's head", -1, length - 1)),
      ...optional('tag', word.tag, asText),
    }));
  return {
    ...optional('title', record.title, asText),
    text,
    entities,
    mentions: asObjects(record.mentions, '"mentions"')
      .map((mention) => ({ ...spanOf(mention, 'a mention'), entity: entityAt(mention.entity, "a mention's entity") }))
      .sort(byPosition),
    relations: asObjects(record.relations ?? [], '"relations"').map(({ head, relation, tail, distant }) => ({
      head: entityAt(head, "a relation's head"),
      relation: asText(relation, '"relation"'),
      tail: entityAt(tail, "a relation's tail"),
      ...optional('distant', distant, Boolean),
    })),
    ...optional('sentences', record.sentences, (all, what) => asObjects(all, what).map((s) => spanOf(s, 'a sentence'))),
    ...optional('words', record.words, readWords),
  };
}

/** Python counts code points, and JavaScript UTF-16 units. */
function codePointSpans(text: string): (span: unknown, what: string) => TextSpan {
  const units = [0];
  for (const character of text) units.push(units[units.length - 1] + character.length);
  return (span, what) => {
    const { start, end } = asSpan(asList(span, what), what, units.length - 1);
    return { start: units[start], end: units[end] };
  };
}

const wikidataId = (uri: unknown): string =>
  asText(uri, '"uri"').replace(/^https?:\/\/www\.wikidata\.org\/(entity|prop\/direct)\//, '');

/** T-REx's own files. A date is no entity, so it is left out with its facts. */
export function parseTrex(record: Fields): Document {
  const builder = new DocumentBuilder();
  const { document } = builder;
  builder.append(asText(record.text, '"text"'));
  const spanOf = codePointSpans(document.text);
  const seen = new Set<string>();
  const isFirst = (...key: unknown[]): boolean => seen.size < seen.add(key.join(' ')).size;
  const mention = ({ uri, boundaries }: Fields): number | undefined => {
    const id = wikidataId(uri);
    if (id.includes('^^')) return undefined;
    // A subject that the sentence only implies has no place in it.
    if (!boundaries) return builder.entity({ id, name: id === record.docid ? String(record.title ?? id) : id });
    const span = spanOf(boundaries, '"boundaries"');
    const entity = builder.entity({ id, name: document.text.slice(span.start, span.end) });
    if (isFirst('mention', span.start, span.end)) document.mentions.push({ ...span, entity });
    return entity;
  };
  asObjects(record.entities ?? [], '"entities"').forEach(mention);
  for (const triple of asObjects(record.triples, '"triples"')) {
    const [head, tail] = ['subject', 'object'].map((side) => mention(asObject(triple[side], `"${side}"`)));
    const relation = wikidataId(asObject(triple.predicate, '"predicate"').uri);
    if (head === undefined || tail === undefined || !isFirst(head, relation, tail)) continue;
    document.relations.push({ head, relation, tail });
  }
  document.mentions.sort(byPosition);
  const spans = (all: unknown, what: string): TextSpan[] => asList(all, what).map((span) => spanOf(span, what));
  return {
    ...optional('title', record.title, asText),
    ...document,
    ...optional('sentences', record.sentences_boundaries, spans),
    ...optional('words', record.words_boundaries, spans),
  };
}

/** K-Adapter's dependency data, which counts words from 1 and calls the root 0. */
export function parseDependencies(record: Fields): Document {
  const text = asText(record.sent, '"sent"');
  const spanOf = codePointSpans(text);
  const words = asObjects(record.tokens, '"tokens"').map((token, at): Word => {
    const { start, end } = asObject(token[at + 1], `token ${at + 1}`);
    return spanOf([start, end], 'a token');
  });
  for (const pair of asObjects(record.pairs, '"pairs"')) {
    const dependent = asInteger(pair.dependent_index, '"dependent_index"', 1, words.length);
    words[dependent - 1].head = asInteger(pair.governor_index, '"governor_index"', 0, words.length) - 1;
  }
  return { ...plainDocument(text), sentences: text ? [{ start: 0, end: text.length }] : [], words };
}
