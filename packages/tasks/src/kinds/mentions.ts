// Typing and relations: both mark mentions in the text, and read each at its opening marker (Wang et al., 2021).
import { labelSetMetrics, relationMetrics } from 'keplm/evaluation';
import { readRelations, readTyped, type MarkedText } from '../files/marked';
import type { Framer } from '../framer';
import { linearHead } from '../heads/linear-head';
import { cellLoss, classLoss } from '../heads/losses';
import { Labels, labelsIn, likeliest } from '../labels';
import type { Item, Scored, TaskKind } from '../task';

/** An item of one row for each example, whose data is the indexes of its labels. */
export async function markedItems(
  framer: Framer,
  examples: readonly MarkedText[],
  known?: Labels,
): Promise<Item<number[]>[][]> {
  const texts = await framer.split(examples.map(({ text }) => text));
  return examples.map(({ marks, labels = [], at }, index) => [
    {
      frames: [framer.marked(texts[index], marks)],
      rows: 1,
      data: known ? labels.map((label) => known.indexOf(label, at)) : [],
    },
  ]);
}

const survey: TaskKind<MarkedText>['survey'] = (examples, given) => ({
  labels: given.labels ?? labelsIn(examples.flatMap(({ labels, at }) => labels!.map((label) => ({ label, at })))),
});

/** Any number of types for a mention: those whose logits are above zero. */
export const type: TaskKind<MarkedText, number[]> = {
  defaults: { batchSize: 16, epochs: 5 },
  takes: ['labels'],
  read: readTyped,
  survey,
  create(parts) {
    const labels = new Labels(parts.settings.labels, 1);
    const { names } = labels;
    const typesOf = ({ items }: Scored): string[] => names.filter((_, at) => items[0].outputs[at] > 0);
    const loss = cellLoss('binary', names.length, (types: number[]) => names.map((_, at) => +types.includes(at)));
    return {
      head: linearHead(parts, { outputs: names.length, loss }),
      metric: 'f1',
      items: (examples) => markedItems(parts.framer, examples, labels),
      decide: (scored) =>
        scored.map((each) => {
          const logits = [...each.items[0].outputs];
          return {
            prediction: typesOf(each),
            probabilities: logits.map((logit) => 1 / (1 + Math.exp(-logit))),
            logits,
          };
        }),
      measure: (scored) =>
        labelSetMetrics(
          scored.map(({ example }) => example.labels!),
          scored.map(typesOf),
        ),
    };
  },
};

/** One relation for a head and a tail. */
export const relation: TaskKind<MarkedText, number[]> = {
  defaults: { epochs: 5 },
  takes: ['labels'],
  read: readRelations,
  survey,
  create(parts) {
    const labels = new Labels(parts.settings.labels);
    const decide = ({ items }: Scored): ReturnType<typeof likeliest> => likeliest(labels.names, items[0].outputs);
    return {
      head: linearHead(parts, { arity: 2, outputs: labels.names.length, loss: classLoss((data: number[]) => data) }),
      metric: 'f1',
      items: (examples) => markedItems(parts.framer, examples, labels),
      decide: (scored) => scored.map(decide),
      measure: (scored) =>
        relationMetrics(
          scored.map(({ example }) => example.labels![0]),
          scored.map((each) => decide(each).prediction),
        ),
    };
  },
};
