export { DocumentBuilder, documentOfWords, plainDocument } from './document-builder';
export type { CorpusFormat } from './formats';
export { parseRecord as documentOfRecord } from './formats/json';
export { parseMarkedText } from './formats/lines';
export { type ReadDocumentsOptions, corpusBytes, readDocuments, readTexts, readWikiPages } from './read-documents';
export { type WikiPage, pageTitle } from './wikipedia/page';
export { Redirects } from './wikipedia/redirects';
export { graphOfCorpus } from './corpus-graph';
export { sentenceSpans, sentencesOf, sliceDocument, tokenRanges, windowsOf } from './cut';
export { type Fact, FactIndex } from './linker/facts';
export { Linker, linkDocuments } from './linker/linker';
export { LINK_COUNT } from './linker/names';
export type { Spot, SpotOptions } from './linker/spotter';
export { StringCounts, StringTable, withRoom } from './string-table';
export { type VectorMention, type VectorRows, easyNlpLine } from './formats/easynlp';
export { type VectorTable, readVectorFile, vectorLine } from './vector-file';
export {
  LONG_TAIL_DEFAULTS,
  LongTail,
  type LongTailSettings,
  type RareSentence,
  aboveTheMean,
  addMentions,
} from './long-tail';
export * from './new-words';
