// On a server of its own, since it loads a new database and kills the server.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { packTriples } from 'keplm/core';
import { openLevelStore } from 'keplm/store';
import { openNeo4jStore } from 'keplm/store-neo4j';
import { scratchFolder } from 'keplm/testing';
import { exportNeo4j } from 'keplm/workflows';
import { contentsOf, manyFacts } from '../../packages/store-neo4j/src/testing/compare';
import { relayTo } from '../../packages/store-neo4j/src/testing/relay';
import { describeWithNeo4j } from '../../packages/store-neo4j/src/testing/server';

async function* awkward() {
  const ids = ['007', ' padded ', 'a,"b"\\', 'two\r\nlines', '北京\u2028', '名'.repeat(9000), 'nul\0'];
  const triples = ids.map((head, i) => ({ head, relation: ids.at(-i), tail: ids[(i + 1) % ids.length] }));
  yield { kind: 'text', of: 'entity', texts: ids.map((id) => ({ id, name: id, aliases: [id, 'a;b'], types: ['|'] })) };
  yield packTriples(triples);
  yield packTriples(triples, 'train', 'literal');
  yield packTriples(triples.slice(2), 'test', 'negative');
}

async function* many() {
  const rows = manyFacts(12_000).trim().split('\n');
  yield packTriples(rows.map((row) => row.split('\t')).map(([head, relation, tail]) => ({ head, relation, tail })));
}

async function using(opening, use) {
  const store = await opening;
  return use(store).finally(() => store.close());
}

describeWithNeo4j('a new server', () => {
  const [home, local, out] = [scratchFolder(), scratchFolder(), scratchFolder()];
  let port;
  const env = { ...process.env, KG_NEO4J_MEMORY: '512m', JAVA_TOOL_OPTIONS: '-XX:TieredStopAtLevel=1' };
  const launcher = (action, ...args) =>
    execFileSync(process.execPath, [join(__dirname, 'server.mjs'), action, '--home', home, '--port', port, ...args], {
      cwd: out,
      env,
      stdio: 'pipe',
    });
  const open = (options?) => {
    const password = readFileSync(join(home, 'password'), 'utf8');
    return openNeo4jStore({ uri: `bolt://127.0.0.1:${port}`, graph: 'bulk', username: 'neo4j', password, ...options });
  };

  beforeAll(async () => {
    const probe = createServer().listen(0, '127.0.0.1');
    await once(probe, 'listening');
    port = String(probe.address().port);
    await once(probe.close(), 'close');
    await using(openLevelStore(local, { create: true }), (store) => store.import(awkward()));
    const { command } = await exportNeo4j({ store: local, out, name: 'bulk' });
    launcher('admin', '--', ...command.split(' ').slice(1));
    launcher('start');
  });
  afterAll(() => launcher('stop'));

  it('serves what neo4j-admin loaded from kg export as the same store', async () => {
    expect(await using(open(), contentsOf)).toEqual(await using(openLevelStore(local), contentsOf));
  });

  it('keeps a graph incomplete after it is killed during an import, until that runs again', async () => {
    let commits = 0;
    const relay = await relayTo(`bolt://127.0.0.1:${port}`, (writes) => {
      if (writes === 'nodes' || ++commits === 1) return 'pass';
      process.kill(Number(readFileSync(join(home, 'pid'), 'utf8')), 'SIGKILL');
      return 'hold';
    });
    const doomed = using(open({ uri: relay.uri, retryMs: 0 }), (store) => store.import(many()));
    await expect(doomed.finally(relay.close)).rejects.toMatchObject({ code: 'KG_NETWORK' });

    launcher('start');
    await expect(open()).rejects.toMatchObject({ code: 'KG_BUSY' });
    const { stored } = await using(open({ create: true }), (store) => store.import(many()));
    expect([2000, 10_000]).toContain(stored);
    await using(openLevelStore(local), (store) => store.import(many()));
    expect(await using(open(), contentsOf)).toEqual(await using(openLevelStore(local), contentsOf));
  });
});
