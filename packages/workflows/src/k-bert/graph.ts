import { existsSync, statSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { KgError, type JobControl } from 'keplm/core';
import { SubjectFacts, type KnowledgeQuery } from 'keplm/zoo';
import { importGraph } from '../import-graph';
import { withStore } from '../open-store';

const THIS_MACHINE = ['localhost', '127.0.0.1', '[::1]'];

/** A store's, or those of a file of triples. The store is closed again, so that it can be edited meanwhile. */
export async function loadFacts(store: string, query: KnowledgeQuery, control: JobControl): Promise<SubjectFacts> {
  const read = (address: string): Promise<SubjectFacts> =>
    withStore(address, {}, (opened) => SubjectFacts.fromStore(opened, query, control));
  if (!statSync(store, { throwIfNoEntry: false })?.isFile()) return read(store);
  const folder = await mkdtemp(join(tmpdir(), 'keplm-graph-'));
  try {
    const imported = join(folder, 'store');
    await importGraph({ paths: [store], store: imported, reporter: control.reporter, signal: control.signal });
    return await read(imported);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

/** Of a store that has been opened, which one with a password in its address never is. It holds from any folder. */
export const lastingAddress = (store: string): string => (existsSync(store) ? resolve(store) : store);

export function rememberedStore(store: string): string {
  if (existsSync(store)) return store;
  const host = URL.canParse(store) ? new URL(store).hostname : '';
  if (host === '') throw new KgError('KG_NOT_FOUND', `The run's graph is no longer at ${store}`, 'Give it as --store');
  // A run may come from anybody, and so cannot choose where the user's password goes.
  if (process.env.NEO4J_PASSWORD && !THIS_MACHINE.includes(host))
    throw new KgError(
      'KG_USAGE',
      `The run's graph is on another machine, at ${store}`,
      'To send NEO4J_PASSWORD there, give that address as --store',
    );
  return store;
}
