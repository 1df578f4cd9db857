// Records of data sets for joint extraction. Each typed mention is an entity of its own, and positions count words.
import type { Document, TextSpan } from 'keplm/core';
import { BadRow } from 'keplm/ingest';
import { byPosition, documentOfWords } from '../document-builder';
import { type Fields, asInteger, asList, asObjects, asSpan, asText, asTexts, optional } from './fields';

type Typed = TextSpan & { type: unknown };

function jointDocument(title: unknown, sentences: string[][], typed: Typed[]): Document {
  const document = { ...optional('title', title, asText), ...documentOfWords(sentences) };
  typed.forEach(({ start: first, end: stop, type }, entity) => {
    const [start, end] = [document.words[first].start, document.words[stop - 1].end];
    document.entities.push({ name: document.text.slice(start, end), types: [asText(type, "an entity's type")] });
    document.mentions.push({ start, end, entity });
  });
  document.mentions.sort(byPosition);
  return document;
}

/** The index of the entity that a relation names. */
function entityNamed(names: string[], name: unknown): number {
  if (names.includes(String(name))) return names.indexOf(String(name));
  throw new BadRow(`a relation names the mention ${name}, which is not listed`, 'List it, or remove the relation');
}

/** SpERT's sentences. An `orig_id` may be a document's name, then `_` and the sentence's number. */
export function parseSpert({ tokens, entities, relations, doc_id: id, orig_id: origin }: Fields): Document {
  const words = asTexts(tokens, '"tokens"');
  const typed = asObjects(entities, '"entities"').map(({ start, end, type }) => ({
    ...asSpan([start, end], 'an entity', words.length),
    type,
  }));
  const title = id ?? (typeof origin === 'string' ? origin.replace(/_\d+$/, '') : origin);
  return {
    ...jointDocument(title, [words], typed),
    relations: asObjects(relations, '"relations"').map(({ head, type, tail }) => ({
      head: asInteger(head, '"head"', 0, typed.length - 1),
      relation: asText(type, "a relation's type"),
      tail: asInteger(tail, '"tail"', 0, typed.length - 1),
    })),
  };
}

/** SciERC's documents, with a list of each kind for each sentence. Positions count from the document's start, and ends are inclusive. */
export function parseSciErc(record: Fields): Document {
  const sentences = asList(record.sentences, '"sentences"').map((sentence) => asTexts(sentence, 'a sentence'));
  const lastWord = sentences.flat().length - 1;
  const rowsOf = (key: string): unknown[][] =>
    asList(record[key] ?? [], `"${key}"`)
      .flatMap((own) => asList(own, `a sentence's "${key}"`))
      .map((row) => asList(row, `an item of "${key}"`));
  const typed = rowsOf('ner').map(([first, last, type]) => {
    const start = asInteger(first, 'the start of an entity', 0, lastWord);
    return { start, end: asInteger(last, 'the end of an entity', start, lastWord) + 1, type };
  });
  const names = typed.map(({ start, end }) => String([start, end - 1]));
  return {
    ...jointDocument(record.doc_key, sentences, typed),
    relations: rowsOf('relations').map((row) => ({
      head: entityNamed(names, row.slice(0, 2)),
      relation: asText(row[4], "a relation's type"),
      tail: entityNamed(names, row.slice(2, 4)),
    })),
  };
}

/** The sentences that SPE's authors fine-tune on. */
export function parseMentionLists({
  articleId,
  sentText,
  entityMentions = [],
  relationMentions = [],
}: Fields): Document {
  const words = asText(sentText, '"sentText"').trim().split(/ +/);
  const mentions = asObjects(entityMentions, '"entityMentions"');
  const names = mentions.map(({ emId }) => asText(emId, '"emId"'));
  const typed = mentions.map(({ offset, label }) => ({
    ...asSpan(asList(offset, '"offset"'), '"offset"', words.length),
    type: label,
  }));
  return {
    ...jointDocument(articleId, [words], typed),
    relations: asObjects(relationMentions, '"relationMentions"').map(({ em1Id, label, em2Id }) => ({
      head: entityNamed(names, em1Id),
      relation: asText(label, "a relation's label"),
      tail: entityNamed(names, em2Id),
    })),
  };
}
