// What classification and ranking share: one text or two, with one label.
import { InputError } from 'keplm/core';
import { GROUP, ID, LABEL, readRows, TEXT, type Guess, type Role } from '../files/columns';
import type { Source } from '../files/source';
import type { Cells } from '../files/table';
import type { Framer } from '../framer';
import { isNumeric } from '../labels';
import type { Example, Item } from '../task';

export interface TextExample extends Example {
  texts: string[];
  label?: string;
}

const PAIR: Role = {
  setting: 'pairColumn',
  usual: ['text_b', 'sentence2', 'sent2', 'text2', 'text_pair', '#2 String', 'hypothesis', 'question2'],
};
const QUESTION_ID: Role = { ...GROUP, usual: ['qid', 'question_id', 'query_id'] };
/** In these a question comes first, and in a table of one text it is that text. */
const ANSWER_NAMES = ['answer', 'sentence', 'passage'];

/** Numbers, or a few values that recur. A column's name is neither, so a header that is not known gives no guess. */
function holdsLabels(rows: readonly Cells[], column: number): boolean {
  const values = rows.flatMap(({ cells }) => (cells[column] ? [String(cells[column])] : []));
  return values.every(isNumeric) || (values.lastIndexOf(values[0]) > 0 && new Set(values).size <= values.length / 3);
}

/** One or two texts, with the label first or last. */
const guessColumns =
  ({ labelled, settings: { pair } }: Source): Guess<'text' | 'pair' | 'label'> =>
  (rows, width) => {
    if (!labelled && width === (pair ? 2 : 1)) return { text: 0, pair: 1 };
    const labels = [0, width - 1].filter((column) => holdsLabels(rows, column));
    if (labels.length !== 1 || !(pair === undefined ? [2, 3] : [pair ? 3 : 2]).includes(width)) return undefined;
    const text = labels[0] === 0 ? 1 : 0;
    return { label: labels[0], text, pair: width === 3 ? text + 1 : undefined };
  };

/** In ranking, the texts are a question and an answer, and the rows of one question are a bundle. */
export function readTexts(source: Source, ranking = false): TextExample[] {
  const pair = ranking || source.settings.pair;
  const roles = {
    text: { ...TEXT, usual: [...(pair ? ['text_a', 'question', 'query'] : []), ...TEXT.usual] },
    pair: pair !== false && { ...PAIR, usual: [...PAIR.usual, ...(pair ? ANSWER_NAMES : [])], optional: !pair },
    label: source.labelled && LABEL,
    group: ranking ? QUESTION_ID : GROUP,
    id: ID,
  };
  const rows = readRows(source, roles, guessColumns({ ...source, settings: { pair } }));
  if (source.labelled && rows.length > 0 && !rows.some((row) => /\S/.test(row.text('text'))))
    throw new InputError({ file: source.file }, 'every text is empty', 'Check --text-column');
  const paired = rows.some(({ fields }) => fields.pair !== undefined);
  return rows.map((row) => {
    const texts = paired ? [row.text('text'), row.text('pair')] : [row.text('text')];
    const group = row.optional('group') || texts[0];
    const label = source.labelled ? row.value('label') : undefined;
    return { at: row.at, id: row.optional('id'), texts, label, group, bundle: ranking ? group : undefined };
  });
}

/** An item of one row for each example, whose data is `targetOf` its label. */
export async function textItems(
  framer: Framer,
  examples: readonly TextExample[],
  targetOf: (label: string, example: TextExample) => number,
): Promise<Item<number[]>[][]> {
  const parts = await framer.split(examples.flatMap(({ texts }) => texts));
  let taken = 0;
  return examples.map((example) => {
    const frames = [framer.whole(parts.slice(taken, (taken += example.texts.length)))];
    return [{ frames, rows: 1, data: example.label === undefined ? [] : [targetOf(example.label, example)] }];
  });
}
