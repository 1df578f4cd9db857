export { answerScores } from './answers';
export { correlations, meanReciprocalRank } from './graded';
export { classMetrics, f1Of, labelSetMetrics, NO_RELATION, relationMetrics, type F1 } from './labels';
export { spanMetrics, taggedSpans, type TaggedSpan } from './spans';
