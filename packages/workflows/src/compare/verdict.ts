import { GRAPH_ARMS } from './arms';
import type { Estimate } from './statistics';

/** An arm's score less that of the one it is held `against`. */
export interface Difference extends Estimate {
  arm: string;
  against: string;
  /** `unclear` where the interval holds 0. */
  finding: 'better' | 'worse' | 'unclear';
}

export const findingOf = ({ interval: [low, high] }: Estimate): Difference['finding'] =>
  low > 0 ? 'better' : high < 0 ? 'worse' : 'unclear';

const signed = (value: number): string => `${value < 0 ? '' : '+'}${value.toFixed(4)}`;

function sentence({ arm, against, finding, mean, interval }: Difference, metric: string): string {
  const relation = finding === 'unclear' ? 'cannot be told from' : `is ${finding} than`;
  return `"${arm}" ${relation} "${against}": ${metric} ${signed(mean)}, from ${interval.map(signed).join(' to ')}.`;
}

/** Extra tokens can help or harm whatever they say, so the facts get credit only if the shuffled ones do worse too. */
export function graphVerdict(differences: Difference[], knowledgeShare: number): string {
  if (knowledgeShare === 0) return 'No scored example received knowledge, so the graph was not put to the test.';
  const [plain, shuffled] = [GRAPH_ARMS.plain, GRAPH_ARMS.shuffled].map(
    (other) => differences.find(({ arm, against }) => arm === GRAPH_ARMS.graph && against === other)!.finding,
  );
  if (plain === 'worse') return 'The graph did harm: K-BERT is worse than the plain encoder.';
  if (plain === 'unclear')
    return 'There is no sign that the knowledge helped: K-BERT cannot be told from the plain encoder.';
  return shuffled === 'better'
    ? 'The knowledge helped: K-BERT is better than the plain encoder, and better than with a shuffled graph.'
    : 'K-BERT is better than the plain encoder, but not clearly better than with a shuffled graph, so the facts get no credit.';
}

export const encoderVerdict = (differences: Difference[], metric: string): string =>
  differences.map((difference) => sentence(difference, metric)).join('\n');
