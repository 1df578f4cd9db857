import { readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { type GraphBatch, InputError, KgError, type Split, packagePath, readJsonObject } from 'keplm/core';

export interface DatasetFile {
  url: string;
  /** What the file is saved as. The name decides how it is read, as in any folder. */
  name: string;
  /** Absent where nobody in this project has computed it. */
  sha256?: string;
}

/** One manifest in `datasets/`. */
export interface Dataset {
  name: string;
  title: string;
  credit: string;
  licence: string;
  format: string;
  /** Rows of links in each split, repeats included. */
  triples: Partial<Record<Split, number>>;
  /** Empty for a data set that ships with the package. */
  files: DatasetFile[];
}

function readManifest(path: string): Dataset {
  const remedy = 'Give it "triples" and a list of "files", each with a "url" and a plain "name"';
  const manifest: Partial<Dataset> = readJsonObject(path, remedy);
  const isFile = (file: DatasetFile): boolean => /^https?:\/\//.test(file?.url) && /^\w[\w.-]*$/.test(file.name ?? '');
  if (!manifest.triples || !Array.isArray(manifest.files) || !manifest.files.every(isFile)) {
    throw new InputError({ file: path }, 'this is no data set manifest', remedy);
  }
  const { title = '', credit = '', licence = '', format = '', triples, files } = manifest;
  return { name: basename(path, '.json'), title, credit, licence, format, triples, files };
}

/** The package's manifests, and those in the folder that KG_CATALOGUE names, which replace any of the same name. */
export function readCatalogue(extraFolder = process.env.KG_CATALOGUE): Dataset[] {
  const manifests = [packagePath('datasets'), ...(extraFolder ? [extraFolder] : [])].flatMap((folder) =>
    readdirSync(folder)
      .filter((name) => name.endsWith('.json'))
      .map((name) => readManifest(join(folder, name))),
  );
  const byName = new Map(manifests.map((dataset) => [dataset.name, dataset]));
  return [...byName.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** Passes the batches on, and fails at their end, before a store would commit them, if the counts are off. */
export async function* checkCounts(
  batches: AsyncIterable<GraphBatch>,
  dataset: Dataset,
  folder: string,
): AsyncGenerator<GraphBatch> {
  const found = { train: 0, valid: 0, test: 0 };
  for await (const batch of batches) {
    if (batch.kind === 'triples' && batch.role === 'fact') found[batch.split] += batch.count;
    yield batch;
  }
  for (const [split, expected] of Object.entries(dataset.triples) as [Split, number][]) {
    if (found[split] === expected) continue;
    const problem = `${dataset.name} should have ${expected} ${split} triples, but its files hold ${found[split]}`;
    throw new KgError('KG_MISMATCH', problem, `Delete ${folder} to download them again, or import them by their paths`);
  }
}
