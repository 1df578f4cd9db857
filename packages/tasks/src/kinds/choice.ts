import { classMetrics } from 'keplm/evaluation';
import { excerpt } from 'keplm/ingest';
import { GROUP, ID, LABEL, PASSAGE, QUESTION, readRows, type Row } from '../files/columns';
import { badRecord, type Source } from '../files/source';
import { linearHead } from '../heads/linear-head';
import { pickLoss } from '../heads/losses';
import { argMax, softmax } from '../labels';
import type { Example, TaskKind } from '../task';

export interface ChoiceQuestion extends Example {
  passage?: string;
  question: string;
  choices: string[];
  /** An index into them. */
  answer?: number;
}

const CHOICES = {
  setting: 'choiceColumns' as const,
  usual: ['choices', 'options', 'endings', 'answers'],
  numbered: /^(answer|choice|option|ending)(\d+|[a-h])$/,
};

/** An index from 0, a letter from A, or the choice itself. */
function answerOf(row: Row<'label'>, choices: string[]): number {
  const label = row.value('label');
  const letter = /^[a-h]$/i.test(label) ? label.toUpperCase().charCodeAt(0) - 'A'.charCodeAt(0) : undefined;
  const answer = /^\d+(\.0+)?$/.test(label) ? Number(label) : (letter ?? choices.indexOf(label));
  if (answer >= 0 && answer < choices.length) return answer;
  throw badRecord(
    row.at,
    `the label ${excerpt(label)} is unknown`,
    `Number the choices from 0 to ${choices.length - 1}`,
  );
}

function readChoices(source: Source): ChoiceQuestion[] {
  const label = source.labelled && { ...LABEL, usual: ['label', 'answer', 'answer_key', 'correct'] };
  const passage = { ...PASSAGE, optional: true };
  return readRows(source, { passage, question: QUESTION, choices: CHOICES, label, group: GROUP, id: ID }).map((row) => {
    const listed = Array.isArray(row.fields.choices) ? row.fields.choices.map((choice) => String(choice ?? '')) : [];
    // A table is as wide as its longest list.
    const choices = listed.slice(0, listed.findLastIndex(Boolean) + 1);
    if (choices.length < 2)
      throw badRecord(row.at, 'there are fewer than two choices', 'Add them, or check --choice-columns');
    const [passage, question] = [row.optional('passage'), row.text('question')];
    const answer = source.labelled ? answerOf(row, choices) : undefined;
    const group = row.optional('group') || passage || question;
    return { at: row.at, id: row.optional('id'), group, passage, question, choices, answer };
  });
}

/** Each choice is read after the passage and the question, and gets one score. A softmax over them picks the answer. */
export const choice: TaskKind<ChoiceQuestion, number[]> = {
  defaults: { batchSize: 16 },
  takes: [],
  read: readChoices,
  survey: () => ({}),
  create: (parts) => ({
    head: linearHead(parts, { outputs: 1, pooled: true, loss: pickLoss(1, (data: number[]) => data) }),
    metric: 'accuracy',
    async items(examples) {
      const { framer } = parts;
      const pairs = examples.flatMap(({ passage, question, choices }) =>
        choices.flatMap((choice) => (passage ? [passage, `${question} ${choice}`] : [question, choice])),
      );
      const texts = await framer.split(pairs);
      let taken = 0;
      return examples.map(({ choices, answer }) => {
        const frames = choices.map(() => framer.whole(texts.slice(taken, (taken += 2))));
        return [{ frames, rows: choices.length, data: answer === undefined ? [] : [answer] }];
      });
    },
    decide: (scored) =>
      scored.map(({ example, items }) => {
        const logits = [...items[0].outputs];
        const prediction = argMax(logits);
        return { prediction, text: example.choices[prediction], probabilities: softmax(logits), logits };
      }),
    measure(scored) {
      const gold = scored.map(({ example }) => String(example.answer));
      return {
        accuracy: classMetrics(
          gold,
          scored.map(({ items }) => String(argMax(items[0].outputs))),
        ).accuracy,
      };
    },
  }),
};
