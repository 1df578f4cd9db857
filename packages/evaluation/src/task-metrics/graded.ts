import { mean, share, sum } from './labels';

function pearson(a: readonly number[], b: readonly number[]): number {
  const [x, y] = [a, b].map((values) => {
    const centre = mean(values);
    return values.map((value) => value - centre);
  });
  const dot = (left: number[], right: number[]): number => sum(left.map((value, at) => value * right[at]));
  return share(dot(x, y), Math.sqrt(dot(x, x) * dot(y, y)));
}

/** Equal values share their mean rank. */
function ranks(values: readonly number[]): number[] {
  const places = new Map<number, [first: number, last: number]>();
  values.toSorted((a, b) => a - b).forEach((value, at) => places.set(value, [places.get(value)?.[0] ?? at, at]));
  return values.map((value) => mean(places.get(value)!));
}

/** A correlation with a constant is 0. */
export function correlations(
  gold: readonly number[],
  predicted: readonly number[],
): Record<'pearson' | 'spearman' | 'mse', number> {
  return {
    pearson: pearson(gold, predicted),
    spearman: pearson(ranks(gold), ranks(predicted)),
    mse: mean(gold.map((value, at) => (value - predicted[at]) ** 2)),
  };
}

/**
 * Of each question's best-placed correct answer, which comes midway among the wrong ones that tie with it.
 * `questions` counts those that have a correct answer; the rest are left out.
 */
export function meanReciprocalRank(
  questions: readonly (readonly { score: number; correct: boolean }[])[],
): Record<'mrr' | 'hits1' | 'questions', number> {
  const places = questions.flatMap((answers) => {
    const best = answers.reduce((most, { score, correct }) => (correct ? Math.max(most, score) : most), -Infinity);
    if (best === -Infinity) return [];
    return 1 + sum(answers.map(({ score, correct }) => (correct ? 0 : (1 + Math.sign(score - best)) / 2)));
  });
  return {
    mrr: mean(places.map((place) => 1 / place)),
    hits1: mean(places.map((place) => +(place === 1))),
    questions: places.length,
  };
}
