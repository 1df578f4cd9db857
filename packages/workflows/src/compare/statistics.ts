/** One run's score, and the same with each part of the scored examples left out in turn. */
export interface Outcome {
  score: number;
  jackknife: number[];
}

export interface Estimate {
  mean: number;
  /** 95%. */
  interval: [low: number, high: number];
}

/** The 97.5% point of Student's t, by degrees of freedom. */
const STUDENT = [
  [1, 12.7062],
  [1.5, 6.0167],
  [2, 4.3027],
  [3, 3.1824],
  [4, 2.7764],
  [6, 2.4469],
  [10, 2.2281],
  [20, 2.086],
  [Infinity, 1.96],
];

/** Between the table's rows, the logarithm is all but linear in one over the degrees. */
export function studentFactor(degrees: number): number {
  const next = Math.max(
    1,
    STUDENT.findIndex(([tabled]) => tabled >= degrees),
  );
  const [[fewer, high], [more, low]] = STUDENT.slice(next - 1);
  return high * (low / high) ** ((1 / fewer - 1 / degrees) / (1 / fewer - 1 / more));
}

export const meanOf = (values: readonly number[]): number =>
  values.reduce((sum, value) => sum + value, 0) / values.length;

function squaredDeviations(values: readonly number[]): number {
  const mean = meanOf(values);
  return values.reduce((sum, value) => sum + (value - mean) ** 2, 0);
}

/**
 * The mean over two or more seeds. Other seeds would move it, and so would other examples: the variances of both add
 * up, with Welch and Satterthwaite's degrees of freedom.
 */
export function estimate(outcomes: readonly Outcome[]): Estimate {
  const scores = outcomes.map(({ score }) => score);
  const leftOut = outcomes[0].jackknife.map((_, part) => meanOf(outcomes.map(({ jackknife }) => jackknife[part])));
  const [seeds, parts] = [scores.length, leftOut.length];
  const sources = [
    { variance: squaredDeviations(scores) / (seeds * (seeds - 1)), degrees: seeds - 1 },
    { variance: (squaredDeviations(leftOut) * (parts - 1)) / parts, degrees: parts - 1 },
  ].filter(({ variance }) => variance > 0);
  const total = sources.reduce((sum, { variance }) => sum + variance, 0);
  const degrees = 1 / sources.reduce((sum, { variance, degrees }) => sum + (variance / total) ** 2 / degrees, 0);
  const [mean, margin] = [meanOf(scores), studentFactor(degrees) * Math.sqrt(total)];
  return { mean, interval: [mean - margin, mean + margin] };
}

/** Runs of one seed share their order of examples, and all are scored on the same ones. So differences are paired. */
export const estimateDifference = (first: readonly Outcome[], second: readonly Outcome[]): Estimate =>
  estimate(
    first.map(({ score, jackknife }, seed) => ({
      score: score - second[seed].score,
      jackknife: jackknife.map((value, part) => value - second[seed].jackknife[part]),
    })),
  );
