export { BadRow, type RejectedRow, excerpt } from './bad-row';
export { STANDARD_INPUT } from './byte-source';
export { type Dataset, type DatasetFile, readCatalogue } from './catalogue';
export { datasetFolder } from './download';
export { holdsJson, plainName } from './file-names';
export type { Format } from './formats';
export {
  MAX_TITLE_ROWS,
  SEPARATOR_LINE,
  UNCLOSED_QUOTE,
  asSpreadsheetText,
  columnKey,
  isBlank,
  quotesEveryCell,
  swallowedRows,
  unquoted,
} from './formats/cells';
export { parseJsonRow } from './formats/json';
export { SEPARATORS, findSeparator } from './formats/separator';
export { type JsonRecord, readJsonRecords } from './json-records';
export { MAX_LINE_BYTES, tooLong } from './limits';
export { type DatasetOptions, readDataset } from './read-dataset';
export { type ReadOptions, readGraph } from './read-graph';
export { RejectsFile, freeRejectsPath } from './rejects';
export { type Sheet, findSheet, readSheet } from './sheet';
export { type Line, TextFile, type TextOptions, displayName, openTextFile, readLines } from './text-file';
export { readWordNet } from './wordnet';
export { type ExportFormat, type WriteOptions, exportFormatOf, parseExportFormat, writeTriples } from './writers';
export { type LinkQuery, type LocatedQuery, readLinkQueries } from './link-queries';
