// Sentences with a tag for each word: CoNLL columns, a table, or JSON records.
import { excerpt, type Line } from 'keplm/ingest';
import type { Example } from '../task';
import { GROUP, ID, LABEL, readRows, TEXT } from './columns';
import { badRecord, type Origin, type Source } from './source';

export interface TaggedSentence extends Example {
  words: string[];
  tags?: string[];
  /** Each word's line, where it has its own. */
  lines?: number[];
}

const TAG = /^(O|[BIES]-\S+)$/;
/** The rows under it also end with a space and a tag. */
const CSV_HEADER = /^[\w"]+[,;](.*[,;])? ?"?(ner_tags|tags|ner|labels?)\b/i;
const SAMPLE_LINES = 200;
const DOCUMENT_START = '-DOCSTART-';
const SPACES = /[ \t]+/;
/** A Chinese character, a run of other letters and digits, or any other sign. */
const WORD = /\p{Script=Han}|(?:(?!\p{Script=Han})[\p{L}\p{N}\p{M}])+|\S/gu;

const fieldsOf = (text: string): string[] =>
  text.split(text.includes('\t') ? '\t' : / +/).filter((field) => /[^ ]/.test(field));
export const rawWords = (text: string): string[] => text.match(WORD) ?? [];

function checkTag(tag: string, at: Origin): string {
  if (TAG.test(tag)) return tag;
  throw badRecord(at, `${excerpt(tag)} is no tag`, 'Write O, or B-, I-, E- or S- and a type');
}

/** Whether the lines are a word each, with its tag last or, if no tags are needed, alone. */
function isConll({ lines, layout, labelled }: Source): boolean {
  if (CSV_HEADER.test(lines[0]?.text ?? '')) return false;
  const rows = lines.slice(0, SAMPLE_LINES).map(({ text }) => fieldsOf(text));
  const filled = rows.filter(({ length }) => length > 0);
  const tagAt = Number(layout.labelColumn ?? 0) - 1;
  const isWord = (fields: string[]): boolean =>
    !fields[0].includes(' ') &&
    (fields.length > 1 ? TAG.test(fields.at(tagAt)?.trim() ?? '') : !labelled && rawWords(fields[0]).length === 1);
  return filled.filter(isWord).length > filled.length / 2;
}

function readConll({ lines, file, layout, labelled }: Source): TaggedSentence[] {
  const [wordAt, tagAt] = [Number(layout.textColumn ?? 1) - 1, Number(layout.labelColumn ?? 0) - 1];
  const sentences: TaggedSentence[] = [];
  let [words, document]: [Line[], string | undefined] = [[], undefined];
  const finish = (): void => {
    if (words.length === 0) return;
    const rows = words.map(({ text, line }) => ({ fields: fieldsOf(text), at: { file, line } }));
    const short = rows.find(({ fields }) => fields.length <= Math.max(wordAt, labelled ? Math.max(1, tagAt) : 0));
    if (short) throw badRecord(short.at, 'expected a word and its tag', 'Complete the line, or remove it');
    const sentence = rows.map(({ fields }) => fields.at(wordAt)!);
    sentences.push({
      at: rows[0].at,
      group: document ?? sentence.join(' '),
      words: sentence,
      tags: labelled ? rows.map(({ fields, at }) => checkTag(fields.at(tagAt)!.trim(), at)) : undefined,
      lines: words.map(({ line }) => line),
    });
    words = [];
  };
  for (const line of lines) {
    const startsDocument = line.text.startsWith(DOCUMENT_START);
    if (startsDocument || !/[^ \t]/.test(line.text)) finish();
    else words.push(line);
    if (startsDocument) document = `line ${line.line}`;
  }
  finish();
  // Some files mark only their start.
  if (sentences[0]?.group === sentences.at(-1)?.group) for (const each of sentences) each.group = each.words.join(' ');
  return sentences;
}

export function readTagged(source: Source): TaggedSentence[] {
  if (isConll(source)) return readConll(source);
  const roles = {
    text: { ...TEXT, usual: ['tokens', 'words', ...TEXT.usual] },
    label: source.labelled && { ...LABEL, usual: ['ner_tags', 'tags', 'ner', ...LABEL.usual] },
    group: GROUP,
    id: ID,
  };
  const rows = readRows(source, roles, (_, width) =>
    width <= 2 ? { text: 0, label: width > 1 ? 1 : undefined } : undefined,
  );
  return rows.map((row) => {
    const { at, fields } = row;
    const tags = source.labelled ? row.list('label', SPACES).map((tag) => checkTag(tag, at)) : undefined;
    // A lone column is running text. Beside other columns, as in training, spaces divide the words.
    const isTable = source.lines[at.line! - 1]?.text.includes('\t');
    const isRaw = !tags && typeof fields.text === 'string' && !(isTable && fields.text.includes(' '));
    const words = isRaw ? rawWords(row.text('text')) : row.list('text', SPACES);
    if (tags && tags.length !== words.length)
      throw badRecord(at, `there are ${words.length} words and ${tags.length} tags`, 'Give each word one tag');
    return { at, id: row.optional('id'), group: row.optional('group') || words.join(' '), words, tags };
  });
}
