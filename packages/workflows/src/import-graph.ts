import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { type GraphBatch, type ImportCounts, KgError, suggest } from 'keplm/core';
import {
  type Dataset,
  type ReadOptions,
  RejectsFile,
  freeRejectsPath,
  readCatalogue,
  readDataset,
  readGraph,
} from 'keplm/ingest';
import { isAddress } from './neo4j/address';
import { type StoreOptions, withStore } from './open-store';
import type { WikipediaCounts, WikipediaOptions } from './wikipedia-join/join';

export interface ImportOptions
  extends StoreOptions, Omit<ReadOptions, 'onBadRow' | 'keepItem'>, Partial<WikipediaOptions> {
  /** Files, benchmark folders, tar archives, names from the catalogue, or `-` for standard input. */
  paths: string[];
  /** Writes bad rows to a rejects file, where the first would otherwise stop the import. */
  skipBadRows?: boolean;
  /** That file. By default `STORE.rejects.txt`, beside the store. */
  rejects?: string;
  /** WordNet's lexicographer files, such as `noun.animal`. */
  parts?: string[];
}

/** `read` is the sum of `stored`, `duplicates` and `rejected`, which all count triples. */
export interface ImportResult extends ImportCounts {
  rejected: number;
  /** Records of names, descriptions, aliases or types. */
  texts: number;
  rejectedTexts: number;
  /** Present where a row was rejected. */
  rejectsFile?: string;
  /** Present under `wikipedia`: what the join kept and dropped. What it dropped is not part of `read`. */
  wikipedia?: WikipediaCounts;
}

/** A path that exists wins over a name in the catalogue, unless it is the store itself. */
function findDataset(path: string, store: string): Dataset | undefined {
  if (!/^\w[\w-]*$/.test(path) || (existsSync(path) && resolve(path) !== resolve(store))) return undefined;
  const catalogue = readCatalogue();
  const dataset = catalogue.find(({ name }) => name.toLowerCase() === path.toLowerCase());
  if (dataset || existsSync(path)) return dataset;
  const [near] = suggest(
    path,
    catalogue.map(({ name }) => name),
  );
  const remedy = near ? `Did you mean ${near}?` : 'Check the path, or list the data sets with kg datasets';
  throw new KgError('KG_NOT_FOUND', `${path}: no such file or data set`, remedy);
}

async function openSources(options: ImportOptions & ReadOptions): Promise<AsyncIterable<GraphBatch>[]> {
  const { paths, store, parts, text = [] } = options;
  const found = paths.map((path) => findDataset(path, store));
  const datasets = found.filter((dataset) => dataset !== undefined);
  if (parts?.length && !datasets.some(({ format }) => format === 'wordnet')) {
    throw new KgError('KG_USAGE', 'Only WordNet has parts', 'Leave out --part');
  }
  const files = readGraph(
    paths.filter((_, at) => !found[at]),
    { ...options, text: datasets.length > 0 ? text.filter((file) => file !== true) : text },
  );
  const sources: AsyncIterable<GraphBatch>[] = [];
  for (const dataset of datasets)
    sources.push(await readDataset(dataset, { ...options, longTexts: text.includes(true) }));
  return [...sources, files];
}

/** Adds graph files to a store, creating it if need be. If anything fails, the store is left as it was. */
export async function importGraph(options: ImportOptions): Promise<ImportResult> {
  const { store, reporter, signal } = options;
  const rejects = new RejectsFile(options.rejects ?? freeRejectsPath(resolve(isAddress(store) ? 'neo4j' : store)));
  const rejected = { triple: 0, text: 0 };
  const keepBadRow: ReadOptions['onBadRow'] = (row, holds) => {
    rejected[holds]++;
    rejects.add(row);
  };
  const { wikipedia } = options;
  if (wikipedia === undefined && options.site !== undefined)
    throw new KgError('KG_USAGE', '--site names the wiki of the pages', 'Give --wikipedia too, or leave it out');
  const join =
    wikipedia === undefined
      ? undefined
      : new (await import('./wikipedia-join/join')).WikipediaJoin({ ...options, wikipedia });
  const opened = await openSources({
    ...options,
    onBadRow: options.skipBadRows ? keepBadRow : undefined,
    keepItem: join?.keepItem,
  });
  const sources = join ? [join.batches(opened)] : opened;

  let texts = 0;
  async function* batches(): AsyncGenerator<GraphBatch> {
    for (const source of sources) {
      for await (const batch of source) {
        if (batch.kind === 'text') texts += batch.texts.length;
        yield batch;
      }
    }
    // The store commits only after this, so no row is dropped without being on record.
    rejects.flush();
  }
  const counts = await withStore(store, { create: true }, (target) => target.import(batches(), { reporter, signal }));
  return {
    read: counts.read + rejected.triple,
    stored: counts.stored,
    duplicates: counts.duplicates,
    rejected: rejected.triple,
    texts,
    rejectedTexts: rejected.text,
    ...(rejected.triple + rejected.text > 0 && { rejectsFile: rejects.path }),
    ...(join && { wikipedia: join.counts }),
  };
}

export interface DatasetSummary extends Omit<Dataset, 'files'> {
  /** How a download is checked: by a checksum for every file, or else by its counts. */
  verifiedBy: 'checksum' | 'counts' | 'built in';
  urls: string[];
}

/** The data sets that `importGraph` knows by name. */
export async function listDatasets(): Promise<DatasetSummary[]> {
  return readCatalogue().map(({ files, ...dataset }) => ({
    ...dataset,
    verifiedBy: files.length === 0 ? 'built in' : files.every(({ sha256 }) => sha256) ? 'checksum' : 'counts',
    urls: files.map(({ url }) => url),
  }));
}
