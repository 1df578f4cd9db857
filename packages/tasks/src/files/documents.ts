// Whole documents with their entities and relations, in any JSON layout that a corpus may have, such as DocRED's.
import { InputError, type Document } from 'keplm/core';
import { documentOfRecord } from 'keplm/corpus';
import { BadRow } from 'keplm/ingest';
import type { Example } from '../task';
import { badRecord, type JsonRow, type Source } from './source';

/** Its `id` is its title. Documents that share a title, or without one their text, stay on one side of a split. */
export interface AnnotatedDocument extends Example {
  /** It has no relations where the request was not for labels. */
  document: Document;
}

/** Where each layout lists its relations. */
const RELATION_KEYS = ['labels', 'relations', 'triples', 'relationMentions'];

function readRecord({ at, value }: JsonRow, labelled: boolean): AnnotatedDocument {
  let document: Document;
  try {
    document = documentOfRecord(labelled ? value : { ...value, labels: [], relations: [] });
  } catch (error) {
    throw error instanceof BadRow ? badRecord(at, error.problem, error.remedy) : error;
  }
  if (labelled && !RELATION_KEYS.some((key) => Array.isArray(value[key])))
    throw badRecord(at, '"labels" is missing', 'List the relations there, or write [] if the document has none');
  if (!labelled) document.relations = [];
  return { at, id: document.title, group: document.title || document.text, document };
}

/** One example for each record, with its entities in the file's order. */
export function readAnnotatedDocuments({ records, lines, file, labelled }: Source): AnnotatedDocument[] {
  if (!records && lines.some(({ text }) => /\S/.test(text))) {
    const remedy = 'Give a JSON array of documents in DocRED\'s layout, each with "sents", "vertexSet" and "labels"';
    throw new InputError({ file }, 'this file is not JSON', remedy);
  }
  return (records ?? []).map((record) => readRecord(record, labelled));
}
