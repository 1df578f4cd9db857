export type F1 = Record<'f1' | 'precision' | 'recall', number>;

export const share = (part: number, whole: number): number => (whole === 0 ? 0 : part / whole);
export const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);
export const mean = (values: readonly number[]): number => share(sum(values), values.length);

const harmonic = (precision: number, recall: number): F1 => ({
  f1: share(2 * precision * recall, precision + recall),
  precision,
  recall,
});

/** From counts. A figure with nothing to count is 0. */
export const f1Of = (correct: number, predicted: number, gold: number): F1 =>
  harmonic(share(correct, predicted), share(correct, gold));

interface Counts {
  correct: number;
  predicted: number;
  gold: number;
}

/** By class. Several labels may share a class, and a prediction is still correct only with the very label. */
function tally(
  gold: readonly string[],
  predicted: readonly string[],
  classOf = (label: string): string => label,
): Map<string, Counts> {
  const counts = new Map<string, Counts>();
  const of = (label: string): Counts => {
    const name = classOf(label);
    if (!counts.has(name)) counts.set(name, { correct: 0, predicted: 0, gold: 0 });
    return counts.get(name)!;
  };
  gold.forEach((label, at) => {
    of(label).gold++;
    of(predicted[at]).predicted++;
    if (label === predicted[at]) of(label).correct++;
  });
  return counts;
}

const scoreOf = ({ correct, predicted, gold }: Counts): F1 => f1Of(correct, predicted, gold);
const total = (counts: Counts[], name: keyof Counts): number => sum(counts.map((each) => each[name]));

/** `f1` is that of the `positive` class, or else the mean over the classes. `mcc` is Matthews' correlation. */
export function classMetrics(
  gold: readonly string[],
  predicted: readonly string[],
  positive?: string,
): Record<'accuracy' | 'f1' | 'macroF1' | 'mcc', number> {
  const byClass = tally(gold, predicted);
  const counts = [...byClass.values()];
  const [correct, all] = [total(counts, 'correct'), gold.length];
  const macroF1 = mean(counts.map((each) => scoreOf(each).f1));
  const overlap = (a: keyof Counts, b: keyof Counts): number => sum(counts.map((each) => each[a] * each[b]));
  const spread = (all ** 2 - overlap('gold', 'gold')) * (all ** 2 - overlap('predicted', 'predicted'));
  const positives =
    positive === undefined ? undefined : (byClass.get(positive) ?? { correct: 0, predicted: 0, gold: 0 });
  return {
    accuracy: share(correct, all),
    f1: positives ? scoreOf(positives).f1 : macroF1,
    macroF1,
    mcc: share(correct * all - overlap('gold', 'predicted'), Math.sqrt(spread)),
  };
}

const DIRECTION = /\(e[12], ?e[12]\)$/;
export const NO_RELATION = /^(no[ _-]?relation|n\/?a|none|other)$/i;

/**
 * Neither F1 counts the label for no relation. `microF1` is TACRED's. `macroF1` is SemEval-2010 Task 8's: the mean over
 * the gold relations, with both directions as one class and a wrong direction as a miss. `f1` is the latter where
 * the labels have directions.
 */
export function relationMetrics(
  gold: readonly string[],
  predicted: readonly string[],
): Record<keyof F1 | 'microF1' | 'macroF1' | 'accuracy', number> {
  const byClass = [...tally(gold, predicted, (label) => label.replace(DIRECTION, ''))];
  const counts = byClass.filter(([name]) => !NO_RELATION.test(name)).map(([, each]) => each);
  const micro = f1Of(total(counts, 'correct'), total(counts, 'predicted'), total(counts, 'gold'));
  const scores = counts.filter((each) => each.gold > 0).map(scoreOf);
  const [f1, precision, recall] = (['f1', 'precision', 'recall'] as const).map((name) =>
    mean(scores.map((score) => score[name])),
  );
  return {
    ...(gold.some((label) => DIRECTION.test(label)) ? { f1, precision, recall } : micro),
    microF1: micro.f1,
    macroF1: f1,
    accuracy: classMetrics(gold, predicted).accuracy,
  };
}

/**
 * For a set of labels to each example, as in entity typing (Ling and Weld, 2012). `f1` is micro F1, `macroF1` is the
 * F1 of the examples' mean precision and mean recall, and `accuracy` wants the whole set right.
 */
export function labelSetMetrics(
  gold: readonly (readonly string[])[],
  predicted: readonly (readonly string[])[],
): Record<keyof F1 | 'macroF1' | 'accuracy', number> {
  const counts = gold.map((labels, at): Counts => {
    const [wanted, found] = [new Set(labels), new Set(predicted[at])];
    return {
      correct: [...found].filter((label) => wanted.has(label)).length,
      predicted: found.size,
      gold: wanted.size,
    };
  });
  const scores = counts.map(scoreOf);
  return {
    ...f1Of(total(counts, 'correct'), total(counts, 'predicted'), total(counts, 'gold')),
    macroF1: harmonic(mean(scores.map((each) => each.precision)), mean(scores.map((each) => each.recall))).f1,
    accuracy: mean(counts.map((each) => +(each.correct === each.gold && each.correct === each.predicted))),
  };
}
