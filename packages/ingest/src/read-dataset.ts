import { type GraphBatch, KgError, packagePath } from 'keplm/core';
import { type Dataset, checkCounts } from './catalogue';
import { datasetFolder, downloadDataset } from './download';
import { nameHints } from './file-names';
import { type ReadOptions, readGraph } from './read-graph';
import { readWordNet } from './wordnet';

export interface DatasetOptions extends Pick<ReadOptions, 'reporter' | 'signal' | 'onBadRow'> {
  /** Takes the long descriptions, where the data set has both kinds. */
  longTexts?: boolean;
  /** WordNet's lexicographer files, such as `noun.animal`. All by default. */
  parts?: string[];
}

/** Downloads a data set of the catalogue if need be, and returns its batches, which are checked as they are read. */
export async function readDataset(dataset: Dataset, options: DatasetOptions = {}): Promise<AsyncIterable<GraphBatch>> {
  const { longTexts, parts, reporter, signal, onBadRow } = options;
  if (dataset.format === 'wordnet') return readWordNet(parts);
  const control = { reporter, signal, onBadRow };
  if (dataset.files.length === 0) {
    return readGraph([packagePath('datasets', dataset.name)], { ...control, text: longTexts ? [true] : [] });
  }
  const files = dataset.files.filter(({ name }) => longTexts || !nameHints(name).long);
  if (longTexts && !files.some(({ name }) => nameHints(name).long)) {
    throw new KgError('KG_USAGE', `${dataset.name} has no long descriptions for --text to choose`, 'Write --text FILE');
  }
  const paths = await downloadDataset({ ...dataset, files }, control);
  if (files.some(({ sha256 }) => sha256 === undefined)) {
    reporter?.message(`${dataset.name} has files without a recorded checksum, so it is checked by its counts`);
  }
  // The manifest's names settle each file's split, so the notes on such choices are not needed.
  const quiet = reporter && { task: reporter.task.bind(reporter), message: () => undefined };
  return checkCounts(readGraph(paths, { ...control, reporter: quiet }), dataset, datasetFolder(dataset.name));
}
