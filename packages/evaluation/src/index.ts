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
export { classifyTriples, labelledSplit, scoreTriples, type Classification } from './triple-classification';
export { Contest, type CandidateSet, type Reranking } from './contest';
export { ensembleScorer, type EnsembleScorer, type MemberWeights } from './ensemble/scorer';
export { fitEnsemble, type EnsembleFit } from './ensemble/fit';
export { corruptTriples, drawFalse } from './corruption';
export { evaluateRelations, relationScorer, type EntityPair, type RelationScorer } from './relation-prediction';
export { rankShortlists, type RankJournal } from './shortlists';
export { isTripleScorer, tripleScorer, type TripleScorer } from './triple-scorer';
export * from './task-metrics';
