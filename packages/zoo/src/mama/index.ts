// MaMa (Wang, Liu and Song, 2020): match paths in an encoder's attention, and map them to a graph.
export { AttentionReader, type AttentionGraph } from './attention';
export { FactMerger, type ExtractedFact } from './facts';
export { matchSentence, type Candidate as FactCandidate } from './match';
export { PhraseCounts, type PhraseMapping } from './phrases';
export { sentencesToSearch, type Sentence as SearchedSentence } from './sentences';
export { checkMamaSettings, MAMA_DEFAULTS, usualMinPairs, type MamaSettings } from './settings';
export { loadTagger } from './tagger';
