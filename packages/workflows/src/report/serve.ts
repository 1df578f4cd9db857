import { KgError, type GraphStore } from 'keplm/core';
import type { DeviceOptions } from 'keplm/engine';
import { startServer, type ExplorerApi, type ExplorerServer } from 'keplm/report';
import { entityCard, findNeighbors, listLongTail, resolveId } from 'keplm/store';
import type { StoreOptions } from '../open-store';
import { SentenceLinker } from './sentences';
import type { ServedRuns } from './served-runs';
import { StoreLease } from './store-lease';

const DEFAULT_PORT = 7413;
const HUBS = 15;

export interface ServeOptions extends StoreOptions, DeviceOptions {
  /** Runs that predict links. */
  runs?: string[];
  /** On 127.0.0.1. Default 7413; 0 takes any free one. */
  port?: number;
}

function explorerApi(store: string, lease: StoreLease, sentences: SentenceLinker, runs?: ServedRuns): ExplorerApi {
  const reading =
    <Query, Result>(read: (opened: GraphStore, query: Query) => Promise<Result>) =>
    (query: Query): Promise<Result> =>
      lease.use((opened) => read(opened, query));
  return {
    overview: reading(async (opened) => ({
      store,
      stats: await opened.stats(),
      hubs: (await opened.search('', HUBS)).map(({ id, name, neighbors }) => ({ id, name, neighbors })),
      runs: runs?.list() ?? [],
    })),
    search: reading((opened, { text, limit }) => opened.search(text.trim(), limit)),
    entity: reading((opened, { entity }) => entityCard(opened, entity)),
    neighbors: reading((opened, query) => findNeighbors(opened, query.entity, query)),
    'long-tail': reading(async (opened, { offset, limit, ...filters }) => {
      const rows = await listLongTail(opened, { ...filters, limit: offset + limit + 1 });
      return { entities: rows.slice(offset, offset + limit), more: rows.length > offset + limit };
    }),
    async predict({ head, tail, ...question }) {
      if (!runs) throw new KgError('KG_NOT_FOUND', 'There is no run to ask', 'Give kg serve the folder of one');
      if ((head === undefined) === (tail === undefined))
        throw new KgError('KG_USAGE', 'A prediction needs exactly one of head and tail', 'Leave out the one to find');
      const anchor = await lease.use((opened) => resolveId(opened, 'entity', (head ?? tail)!));
      return runs.predict({ ...question, anchor, find: head === undefined ? 'head' : 'tail' });
    },
    sentence: ({ text, commonWords }) => sentences.link(text, commonWords),
  };
}

/** Starts the explorer on loopback. It runs until it is closed, and has the store open only while it reads it. */
export async function serveExplorer(options: ServeOptions): Promise<ExplorerServer> {
  const { store, runs: folders = [], port = DEFAULT_PORT, reporter } = options;
  if (!Number.isInteger(port) || port < 0 || port > 65_535)
    throw new KgError('KG_USAGE', `--port cannot be ${port}`, 'Give a number up to 65535, or 0 for any free one');
  const lease = new StoreLease(store);
  const sentences = new SentenceLinker(lease);
  let runs: ServedRuns | undefined;
  let server: ExplorerServer | undefined;
  const close = async (): Promise<void> => {
    runs?.interrupt();
    await Promise.all([sentences.close(), server?.close()]);
    await runs?.close();
    await lease.release();
  };
  try {
    // A store that cannot be opened is said now, not at the first request.
    await lease.use(async () => undefined);
    await lease.release();
    if (folders.length > 0) runs = await (await import('./served-runs')).ServedRuns.open(folders, options);
    server = await startServer(explorerApi(store, lease, sentences, runs), { port, reporter });
    return { url: server.url, close };
  } catch (error) {
    await close();
    throw error;
  }
}
