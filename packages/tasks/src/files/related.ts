// Sentences with typed mentions and the relations between them, from whole documents or from marked pairs.
import type { Document, TextSpan } from 'keplm/core';
import { sentencesOf } from 'keplm/corpus';
import { NO_RELATION, type TaggedSpan } from 'keplm/evaluation';
import { piecesIn } from '../framer';
import type { Example } from '../task';
import { readAnnotatedDocuments } from './documents';
import { holdsPairRecords, readRelations, type MarkedText } from './marked';
import { badRecord, type Source } from './source';
import { rawWords, readTagged } from './tagged';

export interface Extraction {
  /** In the order of their starts, the longer first. They count words. */
  entities: TaggedSpan[];
  /** `head` and `tail` are indexes into `entities`. */
  relations: { head: number; tail: number; type: string }[];
}

export interface RelatedSentence extends Example, Extraction {
  words: string[];
}

/** For a file that gives its mentions no type. */
const UNTYPED = 'entity';
const DOCUMENT_KEYS = ['vertexSet', 'doc_key', 'sentText', 'mentions', 'triples', 'entities'];
const DIRECTED = /^(.*)\(e([12]), ?e[12]\)$/;

/** As in running text, and with a break at both ends of each mention. */
function wordsOf({ text, mentions }: Document): TextSpan[] {
  const breaks = [0, ...mentions.flatMap(({ start, end }) => [start, end]), text.length].sort((a, b) => a - b);
  let end = 0;
  return breaks
    .flatMap((from, at) => rawWords(text.slice(from, breaks[at + 1])))
    .map((word) => {
      const start = text.indexOf(word, end);
      return { start, end: (end = start + word.length) };
    });
}

/** A relation of two entities holds between each mention of one and each of the other. */
function sentenceOf(document: Document): Omit<RelatedSentence, keyof Example> {
  const words = document.words ?? wordsOf(document);
  const mentions = document.mentions.toSorted((a, b) => a.start - b.start || b.end - a.end);
  const mentionsOf = (wanted: number): number[] => mentions.flatMap(({ entity }, at) => (entity === wanted ? at : []));
  return {
    words: words.map(({ start, end }) => document.text.slice(start, end)),
    entities: mentions.map((mention) => ({
      ...piecesIn(words, mention),
      type: document.entities[mention.entity].types?.[0] ?? UNTYPED,
    })),
    relations: document.relations.flatMap(({ head, tail, relation: type }) =>
      mentionsOf(head).flatMap((head) =>
        mentionsOf(tail).flatMap((tail) => (head === tail ? [] : { head, tail, type })),
      ),
    ),
  };
}

function fromMarked({ text, marks, labels: [label] = [], at, id, group }: MarkedText): RelatedSentence {
  const [, relation = label, first = 1] = DIRECTED.exec(label ?? '') ?? [];
  const document: Document = {
    text,
    entities: marks.map(({ start, end }) => ({ name: text.slice(start, end) })),
    mentions: marks.map(({ start, end }, entity) => ({ start, end, entity })),
    relations: !relation || NO_RELATION.test(relation) ? [] : [{ head: +first - 1, relation, tail: 2 - +first }],
  };
  return { at, id, group, ...sentenceOf(document) };
}

/** A document gives one example for each sentence. Without labels, a file may also be running text. */
export async function readRelated(source: Source): Promise<RelatedSentence[]> {
  const { records, lines, file, labelled } = source;
  const first = records?.[0]?.value ?? {};
  if (DOCUMENT_KEYS.some((key) => key in first)) {
    return readAnnotatedDocuments(source).flatMap(({ document, ...example }) =>
      sentencesOf(document).map((sentence) => ({ ...example, ...sentenceOf(sentence) })),
    );
  }
  const isTagged = JSON.stringify(first).includes('<e1>') || lines.some(({ text }) => text.includes('<e1>'));
  if (isTagged || holdsPairRecords(source)) return (await readRelations(source)).map(fromMarked);
  if (!labelled) return readTagged(source).map((sentence) => ({ ...sentence, entities: [], relations: [] }));
  if (!records?.length && !lines.some(({ text }) => /\S/.test(text))) return [];
  const remedy = 'Give records with "tokens", "entities" and "relations", or the layout of SciERC, DocRED or SemEval';
  throw badRecord(records?.[0].at ?? { file }, 'no entities are marked', remedy);
}
