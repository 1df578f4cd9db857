import { KgError, type ImportCounts, type JobControl } from 'keplm/core';
import * as neo4j from 'keplm/store-neo4j';
import { withStore, type StoreOptions } from '../open-store';
import { neo4jGraph, parseAddress } from './address';

/** The graphs of the database that `store` is in. */
export function listGraphs({ store }: StoreOptions): Promise<neo4j.GraphSummary[]> {
  return neo4j.listGraphs(neo4jGraph(store));
}

/** Deletes the graph that the address names. */
export function dropGraph({
  store,
  ...options
}: StoreOptions & JobControl & Pick<neo4j.DropOptions, 'detach'>): Promise<{ nodes: number }> {
  const graph = neo4jGraph(store);
  if (parseAddress(store)?.graph === undefined) {
    throw new KgError('KG_USAGE', 'A graph is dropped only by name', 'Give --graph');
  }
  return neo4j.dropGraph({ ...options, ...graph });
}

/** Makes a graph whole as it stands, after edits in Cypher or an import that cannot be run again. */
export function repairGraph({ store, ...control }: StoreOptions & JobControl): Promise<neo4j.GraphSummary> {
  return neo4j.repairGraph({ ...control, ...neo4jGraph(store) });
}

export interface ImportNeo4jOptions extends StoreOptions, neo4j.ForeignMapping, JobControl {
  /** The address of the database to read. */
  from: string;
}

/** Imports a Neo4j graph that keplm did not write, and leaves it as it is. */
export function importNeo4j({ from, store, ...options }: ImportNeo4jOptions): Promise<ImportCounts> {
  const { reporter, signal } = options;
  return neo4j.withForeignGraph({ ...options, ...neo4jGraph(from) }, (batches) =>
    withStore(store, { create: true }, (target) => target.import(batches, { reporter, signal })),
  );
}
