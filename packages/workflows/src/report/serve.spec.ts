import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { request } from 'node:http';
import { join } from 'node:path';
import { KG, scratchFile } from 'keplm/testing';
import { importGraph } from '../import-graph';
import { initEncoder } from '../init-encoder';
import { predictLinks } from '../predict-links';
import { pretrain } from '../pretrain';
import { trainEmbeddings } from '../train-embeddings';
import { serveExplorer } from './serve';
import { makeWorld, MARKUP } from './testing/world';

let world, server;
beforeAll(async () => {
  world = await makeWorld();
  server = await serveExplorer({ store: world.store, runs: [world.run], port: 0, threads: 1 });
});
afterAll(() => server.close());

async function send(path, options = {}) {
  const [response] = await once(request(server.url + path, { agent: false, ...options }).end(), 'response');
  return {
    status: response.statusCode,
    headers: response.headers,
    text: (await response.setEncoding('utf8').toArray()).join(''),
  };
}

async function api(endpoint, query = {}) {
  const { status, text } = await send(`api/${endpoint}?${new URLSearchParams(query)}`);
  return status === 202 ? api(endpoint, query) : JSON.parse(text);
}

const idsOf = (rows) => rows.map(({ id }) => id);

it('gives the overview, searches, and describes an entity', async () => {
  const { hubs, runs } = await api('overview');
  expect([hubs[0], runs[0].method]).toEqual([{ id: 'china', name: '中国', neighbors: 32 }, 'distmult']);
  expect(idsOf(await api('search', { text: '北京' }))).toEqual(['beijing', 'pku']);
  expect(await api('entity', { entity: MARKUP })).toMatchObject({ id: 'markup', neighbors: { both: 2, in: 0 } });
});

it('pages a hub and the long tail', async () => {
  const pages = await Promise.all([0, 20].map((offset) => api('neighbors', { entity: '中国', limit: 20, offset })));
  expect(pages.map(({ more }) => more)).toEqual([true, false]);
  expect(new Set(pages.flatMap(({ neighbors }) => idsOf(neighbors))).size).toBe(32);
  const tail = await api('long-tail', { relation: '位于', maxNeighbors: 1, limit: 2, offset: 9 });
  expect([idsOf(tail.entities), tail.more]).toEqual([['town28', 'town29'], false]);
});

it('predicts what kg predict does, also when asked at once, and after the run has trained on', async () => {
  // "town1" is also the start of ten other ids.
  const queries = [
    { head: 'town1', relation: 'near' },
    { tail: '北京', relation: '位于' },
  ];
  const compare = async () => {
    const served = await Promise.all(queries.map((query) => api('predict', { ...query, top: 4 })));
    const expected = await predictLinks({ run: world.run, queries, top: 4, threads: 1 });
    expect(served.map(({ candidates }) => idsOf(candidates))).toEqual(
      expected.map(({ candidates }) => idsOf(candidates)),
    );
    return served[0].candidates[0].score;
  };
  const before = await compare();
  await trainEmbeddings({ ...world.training, out: world.run, overwrite: true, seed: 1, epochs: 1 });
  expect(await compare()).not.toBe(before);
});

it("links a sentence, and numbers its tree by K-BERT's soft positions", async () => {
  const { mentions, facts, tree } = await api('sentence', { text: '北京大学在北京。' });
  expect(mentions.map(({ id, start, end }) => [id, start, end])).toEqual([
    ['pku', 0, 4],
    ['beijing', 5, 7],
  ]);
  expect(facts).toMatchObject([{ head: { id: 'pku' }, relationName: '位于', tail: { id: 'beijing' } }]);
  const spelt = (words) => words.map(({ text, position }) => text + position).join(' ');
  expect(spelt(tree.trunk)).toBe('北京0 大学1 在2 北京3 。4');
  expect(tree.branches.map(({ start, end, relation, tail }) => [start, end, spelt([...relation, ...tail])])).toEqual([
    [0, 2, '位于2 北京3'],
    [3, 4, '位于4 中国5'],
  ]);
});

it('lets an import have the store, and then shows what it added', async () => {
  await api('sentence', { text: '上海' });
  await importGraph({ paths: [scratchFile('more.tsv', '上海\tin\tchina\n')], store: world.store });
  expect(idsOf(await api('search', { text: '上海' }))).toEqual(['上海']);
  expect(idsOf((await api('sentence', { text: '我在上海' })).mentions)).toEqual(['上海']);
});

it("has KG-BERT order a quicker run's best, where the entities are too many for it", async () => {
  const [store, encoder, slow, quick] = ['large', 'encoder', 'slow', 'quick'].map((name) => join(world.folder, name));
  const ring = Array.from({ length: 501 }, (_, at) => `e${at}\tr\te${(at + 1) % 501}\n`).join('');
  await importGraph({ paths: [scratchFile('train.tsv', ring), scratchFile('valid.tsv', 'e0\tr\te2\n')], store });
  await initEncoder({ store, out: encoder, layers: 1, hidden: 32 });
  await pretrain({ method: 'kg-bert', encoder, store, out: slow, steps: 0, threads: 1 });
  await trainEmbeddings({ ...world.training, store, out: quick, epochs: 1 });
  await expect(serveExplorer({ store, runs: [slow], port: 0 })).rejects.toThrow('too slow');

  const { url, close } = await serveExplorer({ store, runs: [slow, quick], port: 0, threads: 1 });
  const served = await (await fetch(`${url}api/predict?head=e7&relation=r`)).json().finally(close);
  const queries = [{ head: 'e7', relation: 'r' }];
  const [{ candidates }] = await predictLinks({ run: slow, rerank: quick, queries, threads: 1 });
  expect(served).toEqual({ run: slow, candidates, reranked: quick });
});

it.each([
  ['search', 400, 'text is missing'],
  ['search?text=+', 400, 'text is empty'],
  ['search?text=a&limit=1e9', 400, 'from 1 to 200'],
  ['search?text=a&limt=1', 400, 'Did you mean limit?'],
  ['search?text=a&text=b', 400, 'more than once'],
  ['neighbors?entity=china&direction=up', 400, 'both or out or in'],
  ['entity?entity=chine', 404, 'Did you mean "china"'],
  ['predict?relation=in', 400, 'exactly one of head and tail'],
  ['predict?relation=in&head=pku&run=zzz', 404, 'Unknown run'],
  [`sentence?text=${'a'.repeat(1001)}`, 400, 'up to 1000 characters'],
  ['constructor', 404, 'no such path'],
])('explains bad request %#', async (path, expected, words) => {
  const { status, text } = await send(`api/${path}`);
  expect([status, JSON.parse(text).error.message]).toEqual([expected, expect.stringContaining(words)]);
});

it('answers only reads, under its own name, from its own page', async () => {
  const statusOf = async (options, path = 'api/overview') => (await send(path, options)).status;
  for (const host of ['example.invalid', 'localhost.example.invalid:80', '127.0.0.1.example.invalid'])
    expect([await statusOf({ headers: { host } }), await statusOf({ headers: { host } }, '')]).toEqual([403, 403]);
  expect(await statusOf({ headers: { host: 'localhost:9000' } })).toBe(200);
  expect(await statusOf({ headers: { 'sec-fetch-site': 'cross-site' } })).toBe(403);
  expect(await statusOf({ method: 'POST' })).toBe(405);
  expect(server.url).toMatch(/^http:\/\/127\.0\.0\.1:/);
  expect((await send('')).headers['content-security-policy']).toMatch(/^default-src 'none'; script-src 'self';/);
});

it('says at the start that the store is missing or the port is taken', async () => {
  await expect(serveExplorer({ store: world.run, port: 0 })).rejects.toThrow('There is no store');
  const port = +new URL(server.url).port;
  await expect(serveExplorer({ store: world.store, port })).rejects.toThrow(`Port ${port} is in use`);
});

it('ends cleanly on Ctrl-C, with a connection open', async () => {
  const child = spawn(process.execPath, [KG, '--json', 'serve', '--store', world.store, '--port', '0']);
  const { url } = JSON.parse(await once(child.stdout, 'data'));
  expect((await (await fetch(`${url}api/overview`)).json()).runs).toEqual([]);
  child.kill('SIGINT');
  expect(await once(child, 'exit')).toEqual([0, null]);
});
