import { Random } from 'keplm/core';
import { rankOf, type Standing } from './ranker';

export type RankMetrics = {
  mrr: number;
  mr: number;
  hits1: number;
  hits3: number;
  hits10: number;
  /** The adjusted mean rank index: 0 for guessing and 1 for a perfect model, whatever the number of candidates. */
  amri: number;
  queries: number;
};

type Averaged = Exclude<keyof RankMetrics, 'queries'>;
export type RankIntervals = Record<Averaged, [number, number]>;

const RESAMPLES = 1000;
const TERMS = 6;

/** [queries, TERMS]: what each query adds to the sums behind the metrics. */
function termsOf(standings: Standing[]): Float64Array {
  const terms = new Float64Array(TERMS * standings.length);
  standings.forEach((standing, query) => {
    const rank = rankOf(standing);
    terms.set(
      [1 / rank, rank, +(rank <= 1), +(rank <= 3), +(rank <= 10), (standing.candidates + 1) / 2],
      TERMS * query,
    );
  });
  return terms;
}

function fromSums(sums: Float64Array, queries: number): RankMetrics {
  const [mrr, mr, hits1, hits3, hits10, chanceRank] = sums.map((sum) => sum / queries);
  return { mrr, mr, hits1, hits3, hits10, amri: chanceRank > 1 ? 1 - (mr - 1) / (chanceRank - 1) : 0, queries };
}

export function rankMetrics(standings: Standing[]): RankMetrics {
  const sums = new Float64Array(TERMS);
  termsOf(standings).forEach((term, at) => (sums[at % TERMS] += term));
  return fromSums(sums, standings.length);
}

/** 95% percentile bootstrap intervals. A triple's two queries, which are adjacent, are not independent and go together. */
export function rankIntervals(standings: Standing[], seed = 0): RankIntervals {
  const terms = termsOf(standings);
  const triples = standings.length / 2;
  const random = new Random(seed);
  const resamples = Array.from({ length: RESAMPLES }, () => {
    const sums = new Float64Array(TERMS);
    for (let drawn = 0; drawn < triples; drawn++) {
      const at = 2 * TERMS * random.below(triples);
      for (let term = 0; term < TERMS; term++) sums[term] += terms[at + term] + terms[at + TERMS + term];
    }
    return fromSums(sums, standings.length);
  });
  const interval = (name: Averaged): [number, number] => {
    const sorted = Float64Array.from(resamples, (metrics) => metrics[name]).sort();
    return [sorted[0.025 * RESAMPLES], sorted[0.975 * RESAMPLES - 1]];
  };
  const names: Averaged[] = ['mrr', 'mr', 'hits1', 'hits3', 'hits10', 'amri'];
  return Object.fromEntries(names.map((name) => [name, interval(name)])) as RankIntervals;
}
