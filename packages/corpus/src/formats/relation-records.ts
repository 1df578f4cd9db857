// Records of relation data sets, whose positions count words.
import type { Document, DocumentEntity, TextSpan } from 'keplm/core';
import { byPosition, documentOfWords } from '../document-builder';
import { type Fields, asInteger, asList, asObject, asObjects, asSpan, asText, asTexts, optional } from './fields';

const NO_RELATION = /^(no_relation|NA|Other)$/;

const wordsToText = (words: TextSpan[], { start, end }: TextSpan, first = 0): TextSpan => ({
  start: words[first + start].start,
  end: words[first + end - 1].end,
});

/** Entities keep the order of `vertexSet`. */
export function parseDocRed(record: Fields): Document {
  const sentences = asList(record.sents, '"sents"').map((sentence) => asTexts(sentence, 'a sentence'));
  const document = { ...optional('title', record.title, asText), ...documentOfWords(sentences) };
  let wordCount = 0;
  const firstWords = sentences.map(({ length }) => (wordCount += length) - length);
  document.entities = asList(record.vertexSet, '"vertexSet"').map((vertex, entity) => {
    const mentions = asObjects(vertex, 'an entity');
    const starts = new Set<number>();
    for (const mention of mentions) {
      const sentence = asInteger(mention.sent_id, '"sent_id"', 0, sentences.length - 1);
      const position = asSpan(asList(mention.pos, '"pos"'), '"pos"', sentences[sentence].length);
      const span = wordsToText(document.words, position, firstWords[sentence]);
      // DocRED lists some mentions twice.
      if (!starts.has(span.start)) document.mentions.push({ ...span, entity });
      starts.add(span.start);
    }
    const { id, name, type } = asObject(mentions[0], "an entity's first mention");
    const types = optional('types', type, (value) => [asText(value, '"type"')]);
    return { ...optional('id', id, asText), name: asText(name, '"name"'), ...types };
  });
  const last = document.entities.length - 1;
  document.relations = asObjects(record.labels ?? [], '"labels"').map(({ h, r, t }) => ({
    head: asInteger(h, '"h"', 0, last),
    relation: asText(r, '"r"'),
    tail: asInteger(t, '"t"', 0, last),
  }));
  document.mentions.sort(byPosition);
  return document;
}

interface Argument extends Omit<DocumentEntity, 'name'> {
  /** The first word of each mention, and the one after its last. */
  positions: unknown[][];
}

/** The head is entity 0 and the tail entity 1. */
function pairDocument(tokens: unknown, pair: Argument[], label: unknown): Document {
  const document = documentOfWords([asTexts(tokens, 'the list of tokens')]);
  document.entities = pair.map(({ positions, ...rest }, entity) => {
    const what = entity === 0 ? 'the head' : 'the tail';
    const spans = (positions.length > 0 ? positions : [[]]).map((position) =>
      wordsToText(document.words, asSpan(position, what, document.words.length)),
    );
    for (const span of spans) document.mentions.push({ ...span, entity });
    return { ...rest, name: document.text.slice(spans[0].start, spans[0].end) };
  });
  const { relation } = optional('relation', label, asText);
  if (relation && !NO_RELATION.test(relation)) document.relations.push({ head: 0, relation, tail: 1 });
  document.mentions.sort(byPosition);
  return document;
}

const after = (index: unknown): unknown => (typeof index === 'number' ? index + 1 : index);

/** FewRel's `[name, id, [[word, …], …]]`, or OpenNRE's `{id, pos}`. In FewRel the relation is the list's `key`. */
export function parseFewRel(record: Fields, key?: string): Document {
  const pair = (['h', 't'] as const).map((side): Argument => {
    const argument = record[side];
    if (!Array.isArray(argument)) {
      const { id, pos } = asObject(argument, `"${side}"`);
      return { ...optional('id', id, asText), positions: [asList(pos, '"pos"')] };
    }
    const mentions = asList(argument[2], `the third item of "${side}"`).map((words) => asList(words, 'a mention'));
    return { ...optional('id', argument[1], asText), positions: mentions.map((all) => [all[0], after(all.at(-1))]) };
  });
  return pairDocument(record.tokens ?? record.token, pair, record.relation ?? key);
}

/** TACRED's layout, in which K-Adapter keeps T-REx. Its ends are inclusive. */
export function parseTacred(record: Fields): Document {
  const pair = ['subj', 'obj'].map((side) => ({
    ...optional('types', record[`${side}_type`], (type) => [asText(type, `"${side}_type"`)]),
    positions: [[record[`${side}_start`], after(record[`${side}_end`])]],
  }));
  return pairDocument(record.token ?? record.tokens, pair, record.relation);
}
