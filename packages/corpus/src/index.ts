export { DocumentBuilder, documentOfWords, plainDocument } from './document-builder';
export { CORPUS_FORMATS, type CorpusFormat } from './formats';
export { parseMarkedText } from './formats/lines';
export { type ReadDocumentsOptions, corpusBytes, corpusFiles, readDocuments, readWikiPages } from './read-documents';
export { type WikiPage, pageTitle } from './wikipedia/page';
