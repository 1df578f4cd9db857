import { KgError, type GraphStore, type IndexedGraph } from 'keplm/core';
import { openLevelStore, type OpenOptions } from 'keplm/store';
import { isAddress, neo4jGraph } from './neo4j/address';

export interface StoreOptions {
  /** The store's folder, or a Neo4j address such as `bolt://host:7687/DATABASE?graph=NAME`. */
  store: string;
}

export async function openStore(address: string, options: OpenOptions): Promise<GraphStore> {
  if (address === '') throw new KgError('KG_USAGE', 'The path of the store is empty', 'Name a folder');
  if (!isAddress(address)) return openLevelStore(address, options);
  const graph = neo4jGraph(address);
  return (await import('keplm/store-neo4j')).openNeo4jStore({ ...options, ...graph });
}

/** Opens a store for the length of `use`. With `create`, one that no import finishes in leaves nothing behind. */
export async function withStore<Result>(
  address: string,
  options: OpenOptions,
  use: (store: GraphStore) => Promise<Result>,
): Promise<Result> {
  const store = await openStore(address, options);
  try {
    return await use(store);
  } finally {
    await store.close();
  }
}

export interface LoadGraphOptions extends StoreOptions {
  descriptions?: boolean;
}

/** Takes a snapshot and lets the store go, so that queries can run while a model trains. */
export function loadGraph({ store, descriptions }: LoadGraphOptions): Promise<IndexedGraph> {
  return withStore(store, {}, (opened) => opened.snapshot({ descriptions }));
}
