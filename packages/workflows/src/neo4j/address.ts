// No message here repeats an address, since what is wrong with it may be a password.
import { KgError } from 'keplm/core';
import type { GraphOptions } from 'keplm/store-neo4j';

export const DEFAULT_GRAPH = 'default';

const SCHEME = /^\s*([a-z][a-z0-9+]+):\/\//i;
const NEO4J_SCHEME = /^(bolt|neo4j)(\+s|\+ssc)?$/;
/** What a cluster's routing takes. Nothing else is let through, so that nothing else can hold a secret. */
const ROUTING_KEYS = ['policy', 'region'];
const FORM = 'Write it as bolt://HOST:7687, or in full as bolt://HOST:7687/DATABASE?graph=NAME';

export type Neo4jAddress = Pick<GraphOptions, 'uri' | 'database'> & { graph?: string };

function parseUrl(address: string): URL | undefined {
  const scheme = SCHEME.exec(address)?.[1].toLowerCase();
  if (scheme === undefined) return undefined;
  if (!NEO4J_SCHEME.test(scheme)) {
    const remedy = 'Name a folder, or a bolt:// or neo4j:// address';
    throw new KgError('KG_UNSUPPORTED', `A store cannot be a ${scheme}:// address`, remedy);
  }
  const remedy = 'Leave them out, and set NEO4J_USERNAME and NEO4J_PASSWORD';
  if (address.includes('@')) throw new KgError('KG_USAGE', 'An address may not hold a user name or a password', remedy);
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (!url?.hostname || url.hash || !/^(\/[a-z0-9._-]*\/?)?$/i.test(url.pathname)) {
    throw new KgError('KG_USAGE', 'The Neo4j address is not well formed', FORM);
  }
  const known = url.protocol.startsWith('neo4j') ? ['graph', ...ROUTING_KEYS] : ['graph'];
  const keys = [...url.searchParams].map(([key, value]) => value && key);
  if (keys.some((key, at) => !known.includes(key) || keys.indexOf(key) < at)) {
    const problem = `After its question mark, this address may give only one value each for ${known.join(', ')}`;
    throw new KgError('KG_USAGE', problem, 'For credentials, set NEO4J_USERNAME and NEO4J_PASSWORD');
  }
  return url;
}

/** Undefined where the store is a folder. */
export function parseAddress(store: string): Neo4jAddress | undefined {
  const url = parseUrl(store);
  if (!url) return undefined;
  const graph = url.searchParams.get('graph') ?? undefined;
  url.searchParams.delete('graph');
  const database = url.pathname.replaceAll('/', '') || undefined;
  return { uri: `${url.protocol}//${url.host}${url.search}`, database, graph };
}

/** For the jobs that only Neo4j can do. */
export function neo4jGraph(store: string): GraphOptions {
  const address = parseAddress(store);
  if (!address) throw new KgError('KG_USAGE', 'This needs the address of a Neo4j server, not a folder', FORM);
  return { ...address, graph: address.graph ?? DEFAULT_GRAPH };
}

/** The address of one graph of a Neo4j database. With no `graph`, the store is only checked. */
export function addressOfGraph(store: string, graph?: string): string {
  const url = parseUrl(store);
  if (graph === undefined) return store;
  if (!url) throw new KgError('KG_USAGE', 'A folder holds one graph', 'Leave out --graph, or give a bolt:// address');
  if (graph === '') throw new KgError('KG_USAGE', 'The name of the graph is empty', 'Give one after --graph');
  if ((url.searchParams.get('graph') ?? graph) !== graph) {
    throw new KgError('KG_USAGE', 'The address and --graph name different graphs', 'Leave one of them out');
  }
  url.searchParams.set('graph', graph);
  return url.href;
}

export const isAddress = (store: string): boolean => SCHEME.test(store);
