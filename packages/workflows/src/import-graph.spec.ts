import { createHash } from 'node:crypto';
import { existsSync, readFileSync, readdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { kg, kgJson, scratchFile, scratchFolder } from 'keplm/testing';
import { exportTriples, graphStats, importGraph, listDatasets } from './index';

const newStore = () => join(scratchFolder(), 'graph');

describe('importGraph', () => {
  const BAD = Buffer.from('a\tr\tb\na\tr\tb\nshort\tone\nc\tr\t\xe9\nc\tr\td\n', 'latin1');

  it('leaves the store as it was after a bad row', async () => {
    const store = newStore();
    await importGraph({ store, paths: ['sample'] });
    const before = await graphStats({ store });
    await expect(importGraph({ store, paths: [scratchFile('g.tsv', BAD)] })).rejects.toThrow(/g\.tsv:3:/);
    expect(await graphStats({ store })).toEqual(before);
  });

  it('counts every row, and keeps the rejected ones byte for byte', async () => {
    const [store, file] = [newStore(), scratchFile('g.tsv', BAD)];
    const options = { store, paths: [file], text: [scratchFile('t.tsv', 'a\tfirst\nno tab\n')], skipBadRows: true };
    const rejectsFile = `${store}.rejects.txt`;
    expect(await importGraph(options)).toEqual({
      read: 5,
      stored: 2,
      duplicates: 1,
      rejected: 2,
      texts: 1,
      rejectedTexts: 1,
      rejectsFile,
    });
    const lines = readFileSync(rejectsFile, 'latin1').split('\n');
    expect(lines.slice(0, 2)).toEqual([
      `${file}:3\texpected 3 tab-separated fields, found 2\tshort\tone`,
      `${file}:4\tthis line is not UTF-8\tc\tr\t\xe9`,
    ]);
    expect(await importGraph(options)).toMatchObject({
      stored: 0,
      duplicates: 3,
      rejectsFile: `${store}.rejects-2.txt`,
    });
  });

  it('creates no store for a missing file, and suggests a data set', async () => {
    const store = newStore();
    await expect(importGraph({ store, paths: ['no/such.tsv'] })).rejects.toMatchObject({ code: 'KG_NOT_FOUND' });
    await expect(importGraph({ store, paths: ['wordnt'] })).rejects.toThrow(/Did you mean wordnet\?/);
    expect(existsSync(store)).toBe(false);
  });

  it.each(['g.tsv', 'g.csv.gz', 'g.jsonl', 'g.nt'])('rebuilds a store from its export to %s', async (name) => {
    const [store, copy, out] = [newStore(), newStore(), join(scratchFolder(), name)];
    const extra = scratchFile('x.tsv', 'sun\tmass\t=1\\t2\tliteral escaped\nsun\torbits\tio\ttest negative\n');
    await importGraph({ store, paths: ['sample', extra] });
    expect(await exportTriples({ store, out, negatives: true })).toMatchObject({ triples: 57 });
    await importGraph({ store: copy, paths: [out] });
    expect(await graphStats({ store: copy })).toEqual(await graphStats({ store }));
    expect(await importGraph({ store, paths: [out] })).toMatchObject({ stored: 0, duplicates: 57 });
  });
});

describe('the commands', () => {
  it('import gzip from standard input, and export one split', () => {
    const store = newStore();
    const counts = kgJson(['import', '-', '--store', store, '--split', 'test'], { input: gzipSync('007\tr\tNA\n') });
    expect(counts).toMatchObject({ read: 1, stored: 1, duplicates: 0, rejected: 0 });
    expect(kgJson(['export', 'triples', '--store', store, '--split', 'test'])).toEqual({
      head: '007',
      relation: 'r',
      tail: 'NA',
    });
  });

  it('exit with 1 and one line for a bad row, and with 2 for a wrong call', () => {
    const bad = kg(['import', '-', '--store', newStore()], { input: 'a\tb\n' });
    expect([bad.status, bad.stderr]).toEqual([1, expect.stringMatching(/^kg: standard input:1: expected 3[^\n]*\n$/)]);
    expect(kg(['import', '-', '--store', newStore(), '--format', 'xlsx']).status).toBe(2);
  });

  it('list the catalogue, marking the entries that have no checksum', () => {
    const verifiedBy = Object.fromEntries(kgJson(['datasets']).map(({ name, verifiedBy }) => [name, verifiedBy]));
    expect(verifiedBy).toMatchObject({ sample: 'built in', umls: 'checksum', wikidata5m: 'counts' });
  });
});

describe('downloads', () => {
  const BODY = Buffer.from(Array.from({ length: 1000 }, (_, at) => `e${at}\tr\te${at + 1}\n`).join(''));
  const sha256 = createHash('sha256').update(BODY).digest('hex');
  let server, respond, ranges;

  /** Serves from the asked offset, and breaks the connection after `limit` bytes. */
  const serve = (limit) => (request, response) => {
    const from = Number(/\d+/.exec(request.headers.range ?? '0')[0]);
    const range = from > 0 ? { 'content-range': `bytes ${from}-${BODY.length - 1}/${BODY.length}` } : {};
    response.writeHead(from > 0 ? 206 : 200, { 'content-length': BODY.length - from, etag: '"v1"', ...range });
    if (from + limit >= BODY.length) return response.end(BODY.subarray(from));
    response.write(BODY.subarray(from, from + limit));
    return setTimeout(() => response.destroy(), 100);
  };

  function importToy(file = { sha256 }, train = 1000) {
    const url = `http://127.0.0.1:${server.address().port}/data`;
    const manifest = { triples: { train }, files: [{ url, name: 'train.txt', ...file }] };
    writeFileSync(join(process.env.KG_CATALOGUE, 'toy.json'), JSON.stringify(manifest));
    return importGraph({ store: newStore(), paths: ['toy'] });
  }
  const cached = () => readdirSync(join(process.env.KG_CACHE_DIR, 'datasets/toy'));

  beforeAll(async () => {
    server = createServer((request, response) => {
      ranges.push(request.headers.range);
      respond(request, response);
    });
    await new Promise((listening) => server.listen(0, '127.0.0.1', listening));
  });
  afterAll(() => {
    server.close();
    server.closeAllConnections();
  });
  beforeEach(() => {
    Object.assign(process.env, { KG_CATALOGUE: scratchFolder(), KG_CACHE_DIR: scratchFolder() });
    [respond, ranges] = [serve(Infinity), []];
  });

  it('fetch a file once', async () => {
    expect(await importToy()).toMatchObject({ stored: 1000 });
    expect(await importToy()).toMatchObject({ stored: 1000 });
    expect([ranges, cached()]).toEqual([[undefined], ['train.txt']]);
    expect(await listDatasets()).toContainEqual(expect.objectContaining({ name: 'toy', verifiedBy: 'checksum' }));
  });

  it('resume where a connection broke, in the same run or the next', async () => {
    respond = (request, response) => (ranges.length <= 2 ? serve(3000)(request, response) : response.destroy());
    await expect(importToy()).rejects.toMatchObject({ code: 'KG_NETWORK' });
    expect(ranges.slice(0, 3)).toEqual([undefined, 'bytes=3000-', 'bytes=6000-']);
    [respond, ranges] = [serve(Infinity), []];
    expect(await importToy()).toMatchObject({ stored: 1000 });
    expect(ranges).toEqual(['bytes=6000-']);
  });

  it('start again if the server cannot resume', async () => {
    respond = (request, response) => (ranges.length === 1 ? serve(3000)(request, response) : response.end(BODY));
    expect(await importToy()).toMatchObject({ read: 1000, stored: 1000 });
  });

  it('discard a file with the wrong checksum', async () => {
    await expect(importToy({ sha256: '0'.repeat(64) })).rejects.toMatchObject({ code: 'KG_MISMATCH' });
    expect(cached()).toEqual([]);
  });

  it('check a file that has no checksum by its counts', async () => {
    await expect(importToy({}, 1001)).rejects.toThrow(/should have 1001 train triples, but its files hold 1000/);
    expect(await importToy({})).toMatchObject({ stored: 1000 });
  });

  it('report an HTTP error, and refuse a file name that is a path', async () => {
    respond = (_, response) => response.writeHead(404).end();
    await expect(importToy()).rejects.toThrow(/answered with status 404/);
    await expect(importToy({ name: '../train.txt' })).rejects.toThrow(/no data set manifest/);
  });
});
