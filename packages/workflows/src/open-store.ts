import { alone, KgError, ranks, waitForRanks, type GraphStore, type IndexedGraph } from 'keplm/core';
import { openLevelStore, type OpenOptions } from 'keplm/store';
import { shareGraph } from './share-graph';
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

async function useStore<Result>(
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

/**
 * Opens a store for the length of `use`. With `create`, one that no import finishes in leaves nothing behind. LevelDB
 * admits one process, so ranks take turns.
 */
export async function withStore<Result>(
  address: string,
  options: OpenOptions,
  use: (store: GraphStore) => Promise<Result>,
): Promise<Result> {
  const { rank, count } = ranks();
  if (count === 1 || isAddress(address)) return useStore(address, options, use);
  for (let turn = 0; turn < rank; turn++) waitForRanks();
  const result = await alone(() => useStore(address, options, use));
  for (let turn = rank; turn < count; turn++) waitForRanks();
  return result;
}

export interface LoadGraphOptions extends StoreOptions {
  descriptions?: boolean;
}

/** Takes a snapshot and lets the store go, so that queries can run while a model trains. One rank reads it for all. */
export async function loadGraph({ store, descriptions }: LoadGraphOptions): Promise<IndexedGraph> {
  const read = (): Promise<IndexedGraph> => useStore(store, {}, (opened) => opened.snapshot({ descriptions }));
  const { rank, count } = ranks();
  return count === 1 ? read() : shareGraph(rank === 0 ? await alone(read) : undefined);
}
