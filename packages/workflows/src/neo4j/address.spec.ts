import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { fingerprintGraph } from 'keplm/core';
import { KG, kg, scratchFile, scratchFolder } from 'keplm/testing';
import { importGraph } from '../import-graph';
import { loadGraph } from '../open-store';
import { graphStats, splitGraph } from '../query-graph';
import { addressOfGraph, parseAddress } from './address';
import { copyGraph } from './copy-graph';
import { exportNeo4j } from './export-files';

it('takes the database and the graph out of an address, and leaves routing and TLS to the driver', () => {
  expect(parseAddress('graphs/bolt')).toBeUndefined();
  expect(parseAddress('BOLT://[::1]:7687/')).toEqual({ uri: 'bolt://[::1]:7687' });
  expect(parseAddress(addressOfGraph('neo4j+s://db.example/films?policy=eu', '电影'))).toEqual({
    uri: 'neo4j+s://db.example?policy=eu',
    database: 'films',
    graph: '电影',
  });
  expect(() => addressOfGraph('bolt://db.example?graph=a', 'b')).toThrow('different graphs');
  expect(() => addressOfGraph('folder', 'b')).toThrow('A folder holds one graph');
});

it.each([
  'bolt://neo4j:hunter2@db.example',
  'bolt://neo4j:hun/ter2#@db.example',
  'bolt://neo4j:hunter2',
  'neo4j://db.example?password=hunter2',
  'https://neo4j:hunter2@db.example',
])('refuses %s without repeating it', (address) => {
  expect(() => parseAddress(address)).toThrow(/^(?!.*ter2)/);
});

it('hides a password in an address that is given in place of a file', () => {
  const { stderr } = kg(['import', 'bolt://neo4j:hunter2@db.example', '--store', join(scratchFolder(), 'new')]);
  expect(stderr).toMatch(/^kg: bolt:.*no such file/i);
  expect(stderr).not.toContain('hunter2');
});

it('says in one line that nothing listens at the address of a --config file', async () => {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const store = `bolt://127.0.0.1:${server.address().port}`;
  await once(server.close(), 'close');
  const config = scratchFile('config.json', JSON.stringify({ store, graph: 'g' }));
  const { status, stderr } = kg(['train', 'transe', '--config', config, '--out', join(scratchFolder(), 'run')]);
  expect(stderr).toMatch(/^kg: Neo4j at bolt:\S+ cannot be reached \(.*ECONNREFUSED.*\n$/);
  expect(status).toBe(1);
});

describe('with no server', () => {
  const from = join(scratchFolder(), 'from');
  const rows = Array.from({ length: 200 }, (_, i) => `e${(i * 7) % 41}\tr${(i * 5) % 3}\te${(i * i) % 37}\n`);
  beforeAll(async () => {
    const text = scratchFile('text.tsv', 'e30\tfirst, but linked late\nstranger\tin no "link"\n');
    await importGraph({ paths: [scratchFile('facts.tsv', rows.join('') + rows[0])], text: [text], store: from });
    await splitGraph({ store: from, seed: 3 });
  });

  it('copies a store with its numbering, its split and its figures', async () => {
    const to = join(scratchFolder(), 'to');
    expect(await copyGraph({ from, to })).toMatchObject({ stored: new Set(rows).size, duplicates: 0 });
    expect(await graphStats({ store: to })).toEqual(await graphStats({ store: from }));
    expect(fingerprintGraph(await loadGraph({ store: to }))).toBe(fingerprintGraph(await loadGraph({ store: from })));
  });

  it('writes the files for neo4j-admin, and never over others', async () => {
    const out = join(scratchFolder(), 'bulk');
    await exportNeo4j({ store: from, out });
    expect(readFileSync(join(out, 'TEST_FACT.csv'), 'utf8').trim().split('\n')).toHaveLength(1 + 10);
    expect(readFileSync(join(out, 'KgEntity.csv'), 'utf8')).toContain('"in no ""link"""');
    await expect(exportNeo4j({ store: from, out })).rejects.toMatchObject({ code: 'KG_EXISTS' });
  });

  it('does not load the driver for a folder', () => {
    const report = "process.on('exit', () => console.error(Object.keys(require.cache).join()))";
    const args = ['-e', `${report}; require(${JSON.stringify(KG)})`, 'kg', 'query', 'stats', '--store', from];
    const { stderr } = spawnSync(process.execPath, args, { encoding: 'utf8' });
    expect(stderr).toContain('classic-level');
    expect(stderr).not.toContain('neo4j-driver');
  });
});
