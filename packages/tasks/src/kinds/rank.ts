import { meanReciprocalRank } from 'keplm/evaluation';
import { groupBy } from '../split';
import type { Decision, Scored, TaskKind } from '../task';
import { classification } from './classify';
import { readTexts, type TextExample } from './text-pairs';

/** The log-odds, which still tell answers apart where their probabilities round to 1. */
const marginOf = ({ items: [{ outputs }] }: Scored): number => outputs[1] - outputs[0];
const questionsOf = <Of extends Scored>(scored: Of[]): Of[][] => groupBy(scored, ({ example }) => example.bundle);

/** Answers are classified one by one as wrong or right, and a question's are sorted by that (Liu et al., 2020). */
export const rank: TaskKind<TextExample, number[]> = {
  takes: ['labels'],
  read: (source) => readTexts(source, true),
  survey: () => ({ pair: true, labels: ['0', '1'] }),
  create: (parts) => ({
    ...classification(parts),
    metric: 'mrr',
    decide(scored) {
      const decisions = new Map<Scored, Decision>();
      for (const answers of questionsOf(scored)) {
        answers
          .sort((a, b) => marginOf(b) - marginOf(a))
          .forEach((each, at) =>
            decisions.set(each, { prediction: 1 / (1 + Math.exp(-marginOf(each))), rank: at + 1 }),
          );
      }
      return scored.map((each) => decisions.get(each)!);
    },
    measure: (scored) =>
      meanReciprocalRank(
        questionsOf(scored).map((answers) =>
          answers.map((each) => ({ score: marginOf(each), correct: each.items[0].data[0] === 1 })),
        ),
      ),
  }),
};
