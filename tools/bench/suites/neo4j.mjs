// Import into Neo4j beside a plain loader, and the same queries on both stores, on a server that the suite starts.
// On FB15k-237 or, with --full, on a generated graph of 2M triples with a hub.
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { gunzipSync } from 'node:zlib';
import { generateGraph } from '../../generate-graph.mjs';
import { loadByMerge } from '../peers/neo4j-merge.mjs';

const require = createRequire(import.meta.url);
const LAUNCHER = fileURLToPath(new URL('../../neo4j/server.mjs', import.meta.url));
const PORT = '7688';
const URI = `bolt://127.0.0.1:${PORT}`;
const HUB_ROWS = 100_000;

async function seconds(work, runs = 1) {
  let best = Infinity;
  for (let run = 0; run < runs; run++) {
    const start = performance.now();
    await work();
    best = Math.min(best, (performance.now() - start) / 1000);
  }
  return best;
}

const ours = (file, graph) => require('keplm').importGraph({ paths: [file], store: `${URI}?graph=${graph}` });

async function compareImports(name, file, graph) {
  const peer = await seconds(() => loadByMerge(URI, file, graph));
  const own = await seconds(() => ours(file, graph));
  console.error(`Imported ${name} in ${own.toFixed(1)} s, and by the plain loader in ${peer.toFixed(1)} s.`);
  return { work: `${name}: import`, ours: own, peerName: 'UNWIND … MERGE', peer };
}

/** On stores that are already open, so that connecting does not count against Neo4j. */
async function compareQueries(name, file, graph, { hub, ordinary }, scratch) {
  await require('keplm').importGraph({ paths: [file], store: join(scratch, graph) });
  const embedded = await require('keplm/store').openLevelStore(join(scratch, graph));
  const remote = await require('keplm/store-neo4j').openNeo4jStore({ uri: URI, graph });
  const rows = [];
  for (const [work, runs, query] of [
    ['neighbour count', 5, (store) => store.countNeighbors(ordinary)],
    ["hub's neighbour count", 3, (store) => store.countNeighbors(hub)],
    ['two-hop count', 3, (store) => store.countNeighbors(ordinary, { hops: 2 })],
    ['long tail, first 100', 2, (store) => store.longTail({ limit: 100 })],
    ['long tail, all with up to 2 neighbours', 2, (store) => store.longTail({ maxNeighbors: 2 })],
    ['snapshot', 1, (store) => store.snapshot()],
  ]) {
    const [ours, peer] = [await seconds(() => query(embedded), runs), await seconds(() => query(remote), runs)];
    console.error(`${work}: ${ours.toPrecision(3)} s embedded, and ${peer.toPrecision(3)} s on Neo4j.`);
    rows.push({ work: `${name}: ${work}, embedded`, ours, peerName: 'the Neo4j store', peer });
  }
  await Promise.all([embedded.close(), remote.close()]);
  return rows;
}

/** As many entities and triples either way: all lead to one entity, or each to the next. */
async function compareHub(scratch) {
  const time = (graph, tailOf) => {
    const file = join(scratch, `${graph}.tsv`);
    writeFileSync(file, Array.from({ length: HUB_ROWS }, (_, i) => `e${i + 1}\tr\te${tailOf(i)}\n`).join(''));
    return seconds(() => ours(file, graph));
  };
  const [star, peer] = [await time('Star', () => 0), await time('Chain', (i) => i)];
  return { work: 'import of 100,000 triples into one hub', ours: star, peerName: 'as many in a chain', peer };
}

async function onFreebase({ dataDir, scratch }) {
  const [source, file] = [join(dataDir, 'fb15k-237/train.tsv'), join(scratch, 'train.tsv')];
  writeFileSync(file, existsSync(source) ? readFileSync(source) : gunzipSync(readFileSync(`${source}.gz`)));
  return [
    await compareImports('FB15k-237', file, 'Freebase'),
    ...(await compareQueries('FB15k-237', file, 'Freebase', { hub: '/m/09c7w0', ordinary: '/m/027rn' }, scratch)),
    await compareHub(scratch),
  ];
}

async function onGenerated({ scratch }) {
  const { paths, hub, ordinary } = generateGraph({ out: join(scratch, 'files'), scale: 0.1 });
  return [
    await compareImports('2M triples', paths.train, 'Generated'),
    ...(await compareQueries('2M triples', paths.train, 'Generated', { hub, ordinary: ordinary.id }, scratch)),
  ];
}

async function measure(options) {
  // A new JVM is several times slower than a working one, so both loaders first run unmeasured.
  const { paths } = generateGraph({ out: join(options.scratch, 'warm'), scale: 0.01 });
  await compareImports('the warm-up', paths.train, 'Warm');
  return options.full ? onGenerated(options) : onFreebase(options);
}

export default async function run(options) {
  const home = join(options.scratch, 'server');
  const launcher = (action) =>
    execFileSync(process.execPath, [LAUNCHER, action, '--home', home, '--port', PORT, '--attached']);
  try {
    launcher('start');
    Object.assign(process.env, { NEO4J_USERNAME: 'neo4j', NEO4J_PASSWORD: readFileSync(join(home, 'password')) });
    return (await measure(options)).map((row) => ({ ...row, unit: 's', lowerIsBetter: true }));
  } finally {
    launcher('stop');
  }
}
