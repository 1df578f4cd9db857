// Questions whose answers are stretches of a passage: SQuAD's JSON, or a record or row for each.
import { type TextSpan, isObject } from 'keplm/core';
import { excerpt } from 'keplm/ingest';
import type { Example } from '../task';
import { GROUP, ID, LABEL, PASSAGE, QUESTION, readRows } from './columns';
import { badRecord, stringIndex, type JsonRow, type Origin, type Source } from './source';

export interface Question extends Example {
  question: string;
  passages: string[];
  /** Any of them is right. None means that the question has no answer. */
  answers?: string[];
  /** Where an answer lies in each passage that has one. */
  spans?: (TextSpan | undefined)[];
}

interface Answer {
  text: string;
  /** In code points. */
  start?: number;
}

const objectsOf = (value: unknown, what: string, at: Origin): Record<string, unknown>[] => {
  if (Array.isArray(value) && value.every(isObject)) return value;
  throw badRecord(at, `"${what}" is not a list of objects`, "Follow SQuAD's layout");
};

/** A record for each question, with its article as the document unless there is only one. */
function flattenSquad({ value, at }: JsonRow): JsonRow[] {
  const articles = objectsOf(value.data, 'data', at);
  return articles
    .flatMap(({ paragraphs }, article) =>
      objectsOf(paragraphs, 'paragraphs', at).flatMap(({ context, qas }) =>
        objectsOf(qas, 'qas', at).map((qa) => ({ ...qa, context, doc_id: articles.length > 1 ? article : undefined })),
      ),
    )
    .map((value, index) => ({ value, at: { file: at.file, record: index + 1 } }));
}

/** Strings, SQuAD's `{text, answer_start}` objects, or one such object of two lists. */
function answersOf(field: unknown): Answer[] {
  const answers = [field].flat().flatMap((answer): Answer[] => {
    if (!isObject(answer)) return [{ text: String(answer ?? '') }];
    const starts = [answer.answer_start].flat();
    return [answer.text ?? ''].flat().map((text, at) => ({ text: String(text), start: Number(starts[at] ?? NaN) }));
  });
  return answers.filter(({ text }) => /\S/.test(text));
}

/** The occurrence nearest to the stated start, which tolerates offsets that are counted another way. */
function locate(passage: string, answers: Answer[]): TextSpan | undefined {
  for (const { text, start: stated = NaN } of answers) {
    const near = stringIndex(passage, stated);
    const starts = [passage.lastIndexOf(text, near), passage.indexOf(text, near)].filter((start) => start >= 0);
    const [start] = starts.sort((a, b) => Math.abs(a - near) - Math.abs(b - near));
    if (start !== undefined) return { start, end: start + text.length };
  }
  return undefined;
}

export function readQuestions(source: Source): Question[] {
  const records = source.records?.flatMap((record) => ('data' in record.value ? flattenSquad(record) : record));
  const label = source.labelled && { ...LABEL, usual: ['answers', 'answer', 'label'] };
  const roles = { passage: PASSAGE, question: QUESTION, label, group: GROUP, id: ID };
  return readRows({ ...source, records }, roles).map((row) => {
    const { at, fields } = row;
    const passages = [fields.passage]
      .flat()
      .map((passage) => String(isObject(passage) ? (passage.text ?? '') : passage));
    if (passages.length === 0) throw badRecord(at, 'there is no passage', 'Add one, or remove the question');
    const question = {
      at,
      id: row.optional('id'),
      group: row.optional('group') || passages[0],
      question: row.value('question'),
      passages,
    };
    if (!source.labelled) return question;
    const answers = answersOf(fields.label);
    const spans = passages.map((passage) => locate(passage, answers));
    // Retrieved passages often all miss the answer. A question's own passage must hold it.
    if (answers.length > 0 && !Array.isArray(fields.passage) && !spans[0])
      throw badRecord(at, `the answer ${excerpt(answers[0].text)} is not in the passage`, 'Copy it from there exactly');
    return { ...question, answers: answers.map(({ text }) => text), spans };
  });
}
