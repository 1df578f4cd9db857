import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { KgError, silentReporter, type ErrorCode, type Reporter } from 'keplm/core';
import { htmlPage, readAsset } from './assets';
import type { Endpoint, ExplorerApi } from './explorer-api';
import { PARAMETERS, parseQuery } from './parameters';

const LOOPBACK = '127.0.0.1';
/** Any port, since a tunnel may change it. Another name is a page that has pointed its own domain at this machine. */
const OWN_HOST = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i;

const HEADERS = {
  'Content-Security-Policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  'Cross-Origin-Resource-Policy': 'same-origin',
  'X-Content-Type-Options': 'nosniff',
  'Referrer-Policy': 'no-referrer',
  'Cache-Control': 'no-store',
  Allow: 'GET, HEAD',
};

const STATUS: Partial<Record<ErrorCode, number>> = {
  KG_USAGE: 400,
  KG_BAD_INPUT: 400,
  KG_NOT_FOUND: 404,
  KG_BUSY: 503,
  KG_NETWORK: 503,
  KG_INTERRUPTED: 503,
};

interface Reply {
  status: number;
  type: string;
  body: string;
}

export interface ExplorerServer {
  url: string;
  /** Drops its connections, and resolves once the answers under way have ended. */
  close(): Promise<void>;
}

const json = (status: number, value: unknown): Reply => ({
  status,
  type: 'application/json',
  body: JSON.stringify(value),
});

const failure = (status: number, code: string, message: string): Reply => json(status, { error: { code, message } });

async function staticFiles(): Promise<Map<string, Reply>> {
  const head = '<link rel="stylesheet" href="explorer.css">';
  const page = htmlPage('keplm explorer', head, '<script src="explorer.js"></script>');
  return new Map([
    ['/', { status: 200, type: 'text/html', body: page }],
    ['/explorer.js', { status: 200, type: 'text/javascript', body: await readAsset('explorer', 'js') }],
    ['/explorer.css', { status: 200, type: 'text/css', body: await readAsset('explorer', 'css') }],
  ]);
}

async function answer(api: ExplorerApi, files: Map<string, Reply>, request: IncomingMessage): Promise<Reply> {
  const { method, headers, url = '' } = request;
  if (!OWN_HOST.test(headers.host ?? ''))
    return failure(403, 'KG_USAGE', `The explorer answers only as ${LOOPBACK} or localhost.`);
  if (method !== 'GET' && method !== 'HEAD') return failure(405, 'KG_USAGE', 'The explorer is read-only. Use GET.');
  const [path] = url.split('?', 1);
  const file = files.get(path);
  if (file) return file;
  // Another site could not read the answer, but could time it, or keep the store busy.
  if (headers['sec-fetch-site']?.endsWith('-site'))
    return failure(403, 'KG_USAGE', "The explorer does not answer other sites' pages.");
  const endpoints = Object.keys(PARAMETERS) as Endpoint[];
  const endpoint = endpoints.find((name) => path === `/api/${name}`);
  if (!endpoint) return failure(404, 'KG_NOT_FOUND', `There is no such path. Under /api/ are ${endpoints.join(', ')}.`);
  const result = await api[endpoint](parseQuery(endpoint, new URLSearchParams(url.slice(path.length))) as never);
  return json('indexing' in result ? 202 : 200, result);
}

/** Serves the explorer and its API on loopback. Port 0 takes any free one. */
export async function startServer(
  api: ExplorerApi,
  { port, reporter = silentReporter }: { port: number; reporter?: Reporter },
): Promise<ExplorerServer> {
  const files = await staticFiles();
  const underWay = new Set<Promise<unknown>>();
  const explain = (error: unknown): Reply => {
    if (error instanceof KgError) return failure(STATUS[error.code] ?? 500, error.code, error.message);
    reporter.message(`A request failed: ${error instanceof Error ? error.stack : error}`);
    return failure(500, 'KG_INTERNAL', 'The request failed. The terminal that runs kg serve says why.');
  };
  const server = createServer((request, response) => {
    const replied = answer(api, files, request)
      .catch(explain)
      .then(({ status, type, body }) => {
        underWay.delete(replied);
        response.writeHead(status, { ...HEADERS, 'Content-Type': `${type}; charset=utf-8` }).end(body);
      });
    underWay.add(replied);
  });
  await once(server.listen(port, LOOPBACK), 'listening').catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'EADDRINUSE') throw error;
    throw new KgError('KG_BUSY', `Port ${port} is in use`, 'Give another --port, or 0 for any free one');
  });
  return {
    url: `http://${LOOPBACK}:${(server.address() as AddressInfo).port}/`,
    async close() {
      server.close();
      server.closeAllConnections();
      await Promise.all(underWay);
    },
  };
}
