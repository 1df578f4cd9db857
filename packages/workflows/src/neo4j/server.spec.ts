/* eslint-disable @nx/enforce-module-boundaries -- the helpers are test code, and so no part of keplm/store-neo4j */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { openNeo4jStore } from 'keplm/store-neo4j';
import { KG, kg, kgJson, scratchFile, scratchFolder } from 'keplm/testing';
import { contentsOf, manyFacts } from '../../../store-neo4j/src/testing/compare';
import { relayTo } from '../../../store-neo4j/src/testing/relay';
import { cypher, describeWithNeo4j, scratchGraph, uri } from '../../../store-neo4j/src/testing/server';
import * as keplm from '..';
import { withStore } from '../open-store';

const folder = () => join(scratchFolder(), 'new');
const address = (graph = scratchGraph(), server = uri) => `${server}?graph=${graph}`;
const contents = (store) => withStore(store, {}, contentsOf);
const failsWith = (promise, code, message) =>
  expect(promise).rejects.toMatchObject({ code, message: expect.stringMatching(message) });

async function imported(store, ...paths) {
  for (const path of paths) await keplm.importGraph({ paths: [path], store });
  return store;
}

describeWithNeo4j('a graph in Neo4j', () => {
  it("gives the embedded store's answers in their order, through imports, a split and copies both ways", async () => {
    const more = scratchFile(
      'more.jsonl',
      [
        { head: 'titan', relation: 'radius', tail: '2575 km', literal: true },
        { head: "x'}) DETACH DELETE n //", relation: '`]->()', tail: 'titan' },
        { head: 'titan', relation: 'orbits', tail: 'earth', negative: true, split: 'test' },
      ]
        .map((row) => `${JSON.stringify(row)}\n`)
        .join(''),
    );
    const [local, remote] = [await imported(folder(), 'sample', more), await imported(address(), 'sample', more)];
    const answers = async (store) => [
      await keplm.splitGraph({ store, replace: true, seed: 2 }),
      await keplm.describeEntity({ store, entity: 'Titan' }),
      await keplm.listNeighbors({ store, entity: 'saturn', limit: 2, offset: 1 }),
      await keplm.findTriples({ store, relation: 'orbits', limit: 3 }),
      await keplm.auditGraph({ store }),
      await contents(store),
    ];
    const expected = await answers(local);
    expect(await answers(remote)).toEqual(expected);

    const [there, back] = [address(), folder()];
    await keplm.copyGraph({ from: local, to: there });
    await keplm.copyGraph({ from: there.replace('bolt', 'neo4j'), to: back });
    expect(await contents(back)).toEqual(expected.at(-1));
  });

  it('names the cause of a wrong password, a missing database, a missing graph and a lack of TLS', async () => {
    const env = { ...process.env, NEO4J_PASSWORD: 'not-the-password' };
    const { status, stderr } = kg(['query', 'stats', '--store', uri], { env });
    expect([status, stderr]).toEqual([1, expect.stringMatching(/^kg: .* refused the user name and password.*\n$/)]);
    expect(stderr).not.toContain('not-the-password');
    const stats = (store) => keplm.graphStats({ store });
    await failsWith(stats(`${uri}/nowhere`), 'KG_NOT_FOUND', /no such database/);
    await failsWith(stats(`${uri.replace('bolt', 'neo4j')}/nowhere`), 'KG_NOT_FOUND', /no such database/);
    await failsWith(stats(address()), 'KG_NOT_FOUND', /no graph/);
    await failsWith(stats(uri.replace('bolt', 'bolt+s')), 'KG_NETWORK', /^[^\n]*cannot be reached[^\n]*$/);
  });

  it('trains from a graph, and takes vectors and predicted links back without changing it', async () => {
    const [graph, run] = [scratchGraph(), folder()];
    const store = await imported(address(graph), 'sample');
    const before = await contents(store);
    const config = scratchFile('config.json', JSON.stringify({ graph, dim: 8, epochs: 1, threads: 1 }));
    kgJson(['train', 'distmult', '--store', uri, '--config', config, '--out', run]);
    for (const file of readdirSync(run)) {
      expect(readFileSync(join(run, file)).includes(process.env.NEO4J_PASSWORD)).toBe(false);
    }

    const { index, vectors } = await keplm.writeVectors({ run, store, threads: 1 });
    expect(vectors).toBe(35);
    const nearest = await cypher(
      `MATCH (e:KgEntity {graph: $graph, id: 'titan'})
       CALL db.index.vector.queryNodes($index, 35, e.embedding) YIELD node RETURN node.id LIMIT 2`,
      { graph, index },
    );
    const [{ candidates }] = await keplm.nearestEntities({ run, entities: ['titan'], top: 1, threads: 1 });
    expect(nearest.flat()).toEqual(['titan', candidates[0].id]);

    const asked = { run, queries: [{ head: 'titan', relation: 'orbits' }], threads: 1 };
    await keplm.writeLinks({ ...asked, store, top: 5 });
    expect(await keplm.writeLinks({ ...asked, store, top: 2, replace: true })).toMatchObject({ written: 2 });
    const [predicted] = await keplm.predictLinks({ ...asked, top: 2 });
    expect(
      await cypher('MATCH (:KgEntity {graph: $graph})-[r:PREDICTED]->(t) RETURN t.id, r.score ORDER BY r.score DESC', {
        graph,
      }),
    ).toEqual(predicted.candidates.map(({ id, score }) => [id, score]));
    expect(await contents(store)).toEqual(before);
    expect(await keplm.countNeighbors({ store, entities: ['titan'] })).toEqual([{ id: 'titan', count: 3 }]);
  });

  it('refuses to train on edits made in Cypher until they are adopted', async () => {
    const graph = scratchGraph();
    const store = await imported(address(graph), scratchFile('a.tsv', 'a\tr\tb\nb\ts\tc\nc\tr\td\n'));
    await cypher(
      `MATCH (b:KgEntity {graph: $graph, id: 'b'}), (d:KgEntity {graph: $graph, id: 'd'}) DETACH DELETE b
       CREATE (d)-[:FACT {relation: 't'}]->(:KgEntity {graph: $graph, id: 'e', name: 'Élan'})`,
      { graph },
    );
    await failsWith(keplm.loadGraph({ store }), 'KG_MISMATCH', /kg neo4j repair/);
    await keplm.repairGraph({ store });
    const { entities, relations, triples } = await keplm.loadGraph({ store });
    expect([...entities.ids, ...relations.ids, ...triples.train].join('')).toBe('cde' + 'rt' + '001112');
    expect(await keplm.searchEntities({ store, text: 'elan' })).toMatchObject([{ id: 'e', neighbors: 1 }]);
  });

  it("imports somebody else's graph, and leaves their nodes alone even when it drops its own", async () => {
    const graph = scratchGraph();
    const [book, person] = ['Book', 'Person'].map((kind) => `${kind} ${graph}`);
    const theirs = 'MATCH (n) WHERE $book IN labels(n) OR $person IN labels(n)';
    await cypher(
      `CREATE (:\`${person}\` {key: 9007199254740993, name: 'Mary', aka: ['M', 'MS'], graph: $graph})
       -[:WROTE]->(:\`${book}\` {isbn: 9007199254740993, title: 'Frankenstein', about: 'A novel'})`,
      { graph },
    );
    try {
      const store = address(graph);
      const text = { name: ['name', 'title'], description: ['about'], aliases: ['aka'] };
      const options = { from: uri, store, labels: [book, person], id: ['key', 'isbn'], ...text };
      await failsWith(keplm.importNeo4j({ ...options, id: ['key'] }), 'KG_BAD_INPUT', /no id.*Book/);
      await failsWith(keplm.importNeo4j(options), 'KG_BAD_INPUT', /2 nodes have the id "9007199254740993"/);
      await failsWith(keplm.importNeo4j({ ...options, name: ['titel'] }), 'KG_NOT_FOUND', /Did you mean "title"/);
      expect(await keplm.importNeo4j({ ...options, prefixLabel: true })).toMatchObject({ stored: 1 });
      expect(await keplm.describeEntity({ store, entity: 'MS' })).toMatchObject({
        id: `${person}:9007199254740993`,
        types: [person],
        facts: [{ relation: 'WROTE', name: 'Frankenstein' }],
      });

      await cypher(`${theirs} MATCH (e:KgEntity {graph: $graph, name: n.name}) CREATE (n)-[:IS]->(e)`, {
        book,
        person,
        graph,
      });
      await failsWith(keplm.dropGraph({ store }), 'KG_EXISTS', /type IS/);
      expect(await keplm.dropGraph({ store, detach: true })).toEqual({ nodes: 3 });
      expect(await cypher(`${theirs} RETURN sum(COUNT { (n)--() })`, { book, person })).toEqual([[2]]);
    } finally {
      await cypher(`${theirs} DETACH DELETE n`, { book, person });
    }
  });
});

describeWithNeo4j('a change that is cut short', () => {
  const file = scratchFile('many.tsv', manyFacts(12_000));
  let expected;
  beforeAll(async () => (expected = await contents(await imported(folder(), file))));

  it('stores nothing twice when the answers to commits are lost', async () => {
    const lost = new Set();
    const relay = await relayTo(uri, (writes) => (lost.has(writes) ? 'pass' : lost.add(writes) && 'lose the answer'));
    const graph = scratchGraph();
    const counts = await keplm.importGraph({ paths: [file], store: address(graph, relay.uri) }).finally(relay.close);
    expect([counts.stored, ...lost]).toEqual([12_000, 'nodes', 'facts']);
    expect(await contents(address(graph))).toEqual(expected);
  });

  it('is refused to readers and to other imports after a kill, until the same import completes it', async () => {
    const graph = scratchGraph();
    const store = address(graph);
    let commits = 0;
    const relay = await relayTo(uri, (writes) => {
      if (writes === 'nodes' || ++commits === 1) return 'pass';
      child.kill('SIGKILL');
      return 'hold';
    });
    const child = spawn(process.execPath, [KG, 'import', file, '--store', relay.uri, '--graph', graph]);
    expect(await once(child, 'exit').finally(relay.close)).toEqual([null, 'SIGKILL']);

    await failsWith(keplm.loadGraph({ store }), 'KG_BUSY', /incomplete.*same import again/);
    await failsWith(imported(store, 'sample'), 'KG_BUSY', /incomplete/);
    expect(await keplm.listGraphs({ store })).toContainEqual(
      expect.objectContaining({ name: graph, unfinished: 'import' }),
    );
    expect([2000, 10_000]).toContain((await keplm.importGraph({ paths: [file], store })).stored);
    expect(await contents(store)).toEqual(expected);
  });

  it('loses no fact to a split that is stopped, and gives the same split the next time', async () => {
    const [local, store] = [await imported(folder(), 'sample'), await imported(address(), 'sample')];
    const stop = new AbortController();
    const reporter = { message() {}, task: () => ({ update: (done) => done > 0 && stop.abort(), finish() {} }) };
    const split = { replace: true, seed: 5 };
    await failsWith(
      keplm.splitGraph({ store, ...split, reporter, signal: stop.signal }),
      'KG_INTERRUPTED',
      /incomplete/,
    );
    await failsWith(keplm.graphStats({ store }), 'KG_BUSY', /kg split again/);
    for (const each of [local, store]) await keplm.splitGraph({ store: each, ...split });
    expect(await contents(store)).toEqual(await contents(local));
  });

  it('does not split from a snapshot that another import has outdated', async () => {
    const graph = scratchGraph();
    await imported(address(graph), 'sample');
    const store = await openNeo4jStore({ uri, graph });
    const { triples } = await store.snapshot();
    await imported(address(graph), scratchFile('late.tsv', 'titan\torbits\tnowhere\n'));
    const replaced = store.replaceSplits(triples, { mode: 'transductive', seed: 0 }).finally(() => store.close());
    await failsWith(replaced, 'KG_BUSY', /another command/);
  });
});
