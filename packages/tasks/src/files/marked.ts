// Texts with one marked mention or two: for typing and for relations.
import { type TextSpan, isObject } from 'keplm/core';
import { readDocuments } from 'keplm/corpus';
import type { Example } from '../task';
import { GROUP, ID, LABEL, readRows, TEXT, type Row } from './columns';
import { badRecord, stringIndex, type Origin, type Source } from './source';

export interface MarkedText extends Example {
  text: string;
  /** The mention, or a relation's head and then its tail. */
  marks: TextSpan[];
  /** A mention's types, or the one relation. */
  labels?: string[];
}

const ENTITY_TAG = /(<\/?e[12]>)/;
const SEMEVAL_SENTENCE = /^(\d+)\t"(.*)"\s*$/;

/** Takes `<e1>` and `</e1>`, and so on for `count` mentions, out of a text. */
function untag(tagged: string, count: number, at: Origin): Pick<MarkedText, 'text' | 'marks'> {
  const places = new Map<string, number[]>();
  let text = '';
  tagged.split(ENTITY_TAG).forEach((part, index) => {
    if (index % 2 === 0) text += part;
    else places.set(part, [...(places.get(part) ?? []), text.length]);
  });
  const marks = Array.from({ length: count }, (_, index) => {
    const [open, close] = [`<e${index + 1}>`, `</e${index + 1}>`];
    const [starts, ends] = [places.get(open), places.get(close)];
    if (starts?.length === 1 && ends?.length === 1 && starts[0] < ends[0]) return { start: starts[0], end: ends[0] };
    throw badRecord(
      at,
      `the text does not mark one mention with ${open} and ${close}`,
      'Put them around it, once each',
    );
  });
  return { text, marks };
}

function spanOf(row: Row<'text' | 'start' | 'end'>): Pick<MarkedText, 'text' | 'marks'> {
  const text = row.text('text');
  const offsets = [row.value('start'), row.value('end')];
  const [start, end] = offsets.map((offset) => (/^\d+(\.0+)?$/.test(offset) ? stringIndex(text, Number(offset)) : NaN));
  if (start < end && end <= text.length) return { text, marks: [{ start, end }] };
  const remedy = 'Count characters from 0, with the end just after the mention';
  throw badRecord(row.at, `the text has no stretch from ${offsets.join(' to ')}`, remedy);
}

/** Open Entity's records, or any table with `start` and `end`, or with `<e1>` in its text. */
export function readTyped(source: Source): MarkedText[] {
  const roles = {
    text: TEXT,
    start: { usual: ['start'], optional: true },
    end: { usual: ['end'], optional: true },
    label: source.labelled && { ...LABEL, usual: ['labels', 'types', 'type', 'label'] },
    group: GROUP,
    id: ID,
  };
  return readRows(source, roles, (_, width) => (width === 1 ? { text: 0 } : undefined)).map((row) => {
    const marked = row.fields.start === undefined ? untag(row.text('text'), 1, row.at) : spanOf(row);
    const labels = source.labelled ? row.list('label', /\s*[,;|]\s*/) : undefined;
    return { ...marked, at: row.at, id: row.optional('id'), group: row.optional('group') || marked.text, labels };
  });
}

/** A numbered sentence in quotes, then its label and a comment, which a file to be predicted may lack. */
function readSemEval({ lines, file, labelled }: Source): MarkedText[] {
  const filled = lines.filter(({ text }) => /\S/.test(text) && !text.startsWith('Comment'));
  const isSentence = (index: number): boolean => SEMEVAL_SENTENCE.test(filled[index]?.text ?? '');
  return filled.flatMap(({ text, line }, index) => {
    const [, id, tagged] = SEMEVAL_SENTENCE.exec(text) ?? [];
    const at = { file, line };
    if (id === undefined) {
      if (isSentence(index - 1) && !ENTITY_TAG.test(text)) return [];
      throw badRecord(at, 'expected a number, a tab and a sentence in quotes', 'Mend the record, or remove it');
    }
    const label = isSentence(index + 1) ? undefined : filled[index + 1]?.text.trim();
    if (labelled && !label) throw badRecord(at, 'no label follows this sentence', 'Write it on the next line');
    const marked = untag(tagged, 2, at);
    return { ...marked, at, id, group: marked.text, labels: labelled ? [label!] : undefined };
  });
}

/** FewRel's, OpenNRE's and TACRED's records. A document keeps no label that means "none", so the record gives that. */
async function readPairDocuments({ path, file, layout, labelled, records = [] }: Source): Promise<MarkedText[]> {
  const examples: MarkedText[] = [];
  const isMap = !('h' in records[0].value || 'subj_start' in records[0].value);
  for await (const { text, mentions, relations } of readDocuments(path, { encoding: layout.encoding })) {
    const record = isMap ? undefined : records[examples.length];
    const at = record?.at ?? { file, record: examples.length + 1 };
    const { relation = relations[0]?.relation, id, docid = text } = record?.value ?? {};
    if (labelled && !relation) throw badRecord(at, 'the relation is missing', 'Add "relation", or remove the record');
    const marks = [0, 1].map((side) => mentions.find(({ entity }) => entity === side)!);
    const labels = labelled ? [String(relation)] : undefined;
    examples.push({ at, id: id === undefined ? id : String(id), group: String(docid), text, marks, labels });
  }
  return examples;
}

export function holdsPairRecords({ records }: Source): boolean {
  const first = records?.[0]?.value;
  const [listed] = [Object.values(first ?? {})[0]].flat();
  return [first, listed].some((value) => isObject(value) && ('h' in value || 'subj_start' in value));
}

export function readRelations(source: Source): MarkedText[] | Promise<MarkedText[]> {
  if (holdsPairRecords(source)) return readPairDocuments(source);
  if (SEMEVAL_SENTENCE.test(source.lines.find(({ text }) => /\S/.test(text))?.text ?? '')) return readSemEval(source);
  const label = source.labelled && { ...LABEL, usual: ['relation', ...LABEL.usual] };
  const roles = { text: TEXT, label, group: GROUP, id: ID };
  return readRows(source, roles, (_, width) => (width === 1 ? { text: 0 } : undefined)).map((row) => {
    const marked = untag(row.text('text'), 2, row.at);
    const labels = source.labelled ? [row.value('label')] : undefined;
    return { ...marked, at: row.at, id: row.optional('id'), group: row.optional('group') || marked.text, labels };
  });
}
