import { KgError, type GraphStore, type IndexedGraph } from 'keplm/core';
import { openLevelStore, type OpenOptions } from 'keplm/store';

export interface StoreOptions {
  /** The store's folder. */
  store: string;
}

/** Opens a store for the length of `use`. With `create`, one that no import finishes in leaves nothing behind. */
export async function withStore<Result>(
  address: string,
  options: OpenOptions,
  use: (store: GraphStore) => Promise<Result>,
): Promise<Result> {
  if (address === '') throw new KgError('KG_USAGE', 'The path of the store is empty', 'Name a folder');
  const scheme = /^[a-z][a-z0-9+]+:\/\//i.exec(address)?.[0];
  // The rest of the address may hold a password.
  if (scheme) throw new KgError('KG_UNSUPPORTED', `A store cannot be a ${scheme} address`, 'Name a folder');
  const store = await openLevelStore(address, options);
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
