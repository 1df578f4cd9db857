export { withValidationSplit } from './hold-out';
export { evaluateLinks, linkValidator, type LinkEvaluation, type LinkEvaluationOptions } from './link-prediction';
export { rankIntervals, rankMetrics, type RankIntervals, type RankMetrics } from './metrics';
export {
  directedQueries,
  includesSorted,
  knownAnswers,
  occursIn,
  sampleTriples,
  type AnsweredQueries,
} from './queries';
export { rankAnswers, rankOf, type Standing } from './ranker';
export { forEachBlock, type ScoringOptions, type TileSize } from './tiles';
export { predictEntities, predictRelations, type Prediction, type PredictionOptions } from './predict';
export { topCandidates, type Candidate } from './top-candidates';
export { classifyTriples, scoreTriples, type Classification } from './triple-classification';
export * from './task-metrics';
