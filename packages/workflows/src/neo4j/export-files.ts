import { createWriteStream, existsSync, readdirSync, statSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { KgError, type JobControl } from 'keplm/core';
import { readStore, withStagedGraph } from 'keplm/store';
import { adminFiles, type AdminFiles } from 'keplm/store-neo4j';
import { withStore, type StoreOptions } from '../open-store';
import { DEFAULT_GRAPH, parseAddress } from './address';

const OPTIONS_FILE = 'import.args';

export interface ExportNeo4jOptions extends StoreOptions, JobControl {
  /** A new or empty folder. */
  out: string;
  /** The graph's name in the new database. By default the one that it has, or `default`. */
  name?: string;
}

export interface ExportedNeo4j {
  graph: string;
  triples: number;
  files: string[];
  /** To be run in `out`, while the server is stopped. */
  command: string;
}

/** The folder appears only when it is whole. Its files name each other by relative paths, so it can be moved. */
async function writeFolder(out: string, { files, options }: AdminFiles, { signal }: JobControl): Promise<void> {
  await mkdir(dirname(out), { recursive: true });
  const partial = await mkdtemp(`${out}.part-`);
  try {
    const folder = join(partial, 'files');
    await mkdir(folder);
    for (const { name, text } of files) {
      await pipeline(text, createWriteStream(join(folder, name)));
      if (signal?.aborted) throw new KgError('KG_INTERRUPTED', 'The export was stopped', 'Run it again');
    }
    await writeFile(join(folder, OPTIONS_FILE), `${options().join('\n')}\n`);
    await rename(folder, out);
  } finally {
    await rm(partial, { recursive: true, force: true });
  }
}

/** Writes a store as the files that `neo4j-admin database import` loads, which is the fastest way into a new database. */
export async function exportNeo4j(options: ExportNeo4jOptions): Promise<ExportedNeo4j> {
  const { store, out, reporter, signal, name = parseAddress(store)?.graph ?? DEFAULT_GRAPH } = options;
  if (existsSync(out) && (!statSync(out).isDirectory() || readdirSync(out).length > 0)) {
    throw new KgError('KG_EXISTS', `${out} is not an empty folder`, 'Name a new or empty one');
  }
  return withStore(store, {}, async (source) => {
    const { batches, origin } = await readStore(source, { reporter });
    return withStagedGraph(batches, { origin, reporter, signal }, async (staged) => {
      const admin = adminFiles(staged, name);
      await writeFolder(resolve(out), admin, options);
      return {
        graph: name,
        triples: staged.read,
        files: [...admin.files.map((file) => file.name), OPTIONS_FILE].map((file) => join(out, file)),
        command: `neo4j-admin database import full neo4j @${OPTIONS_FILE}`,
      };
    });
  });
}
