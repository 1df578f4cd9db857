// The explorer's answers and the report, on the generated graph at a tenth of Wikidata5M's size or, with --full, at all of it.
// KG_BENCH_STORE names a store that already holds that graph.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import keplm from 'keplm';
import { generateGraph } from '../../generate-graph.mjs';
import { kg } from '../measure.mjs';

/** Longer than the explorer keeps an idle store open. */
const PAUSE_MS = 700;
const REPEATS = 3;

/** A run that is stopped before its first step: what it has learned makes no difference to the time. */
async function untrainedRun(store, out) {
  const stop = new AbortController();
  const reporter = {
    message: (text) => text.startsWith('Training on') && stop.abort(),
    task: () => ({ update() {}, finish() {} }),
  };
  await keplm
    .trainEmbeddings({ model: 'distmult', store, out, dim: 32, threads: 1, reporter, signal: stop.signal })
    .catch((error) => {
      if (error.code !== 'KG_INTERRUPTED') throw error;
    });
  return out;
}

/** In milliseconds of the processor, which other work on the machine changes little. The client's are counted too. */
async function processorTime(work) {
  const before = process.cpuUsage();
  await work();
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1000;
}

export default async function run({ scratch, full }) {
  const store = process.env.KG_BENCH_STORE ?? join(scratch, 'store');
  if (!process.env.KG_BENCH_STORE) {
    generateGraph({ out: join(scratch, 'files'), scale: full ? 1 : 0.1 });
    kg('import', join(scratch, 'files'), '--store', store);
  }
  const folder = await untrainedRun(store, join(scratch, 'run'));
  const rows = [];
  const add = (work, unit, ours) => rows.push({ work, unit, ours, lowerIsBetter: true });

  const server = await keplm.serveExplorer({ store, runs: [folder], port: 0, threads: 1 });
  async function ask(endpoint, query) {
    const response = await fetch(`${server.url}api/${endpoint}?${new URLSearchParams(query)}`);
    const body = await response.json();
    if (!response.ok) throw new Error(body.error.message);
    return body.indexing ? ask(endpoint, query) : body;
  }
  try {
    const [hub] = (await ask('overview')).hubs;
    const [{ id, name }] = (await ask('long-tail', { offset: 5000 })).entities;
    const { description } = await ask('entity', { entity: id });
    const slow = {
      prediction: ['predict', { head: id, relation: 'instance of' }],
      sentence: ['sentence', { text: description.slice(0, 500) }],
    };
    for (const [work, request] of Object.entries(slow))
      add(`the first ${work}`, 'CPU s', (await processorTime(() => ask(...request))) / 1000);
    for (const [work, request] of Object.entries({
      overview: ['overview'],
      'search, a whole name': ['search', { text: name }],
      'search, the end of a name': ['search', { text: name.slice(3) }],
      'search, one letter': ['search', { text: 'b' }],
      'search, two Han characters': ['search', { text: '丁七' }],
      'search, no match': ['search', { text: 'no such name' }],
      'entity, by name': ['entity', { entity: name }],
      'entity, the hub': ['entity', { entity: hub.id }],
      "neighbors, the hub's first page": ['neighbors', { entity: hub.id }],
      'neighbors, at offset 100,000': ['neighbors', { entity: hub.id, offset: 100_000 }],
      'long-tail': ['long-tail'],
      'long-tail, of a relation': ['long-tail', { relation: 'P40' }],
      ...slow,
    })) {
      const times = [];
      await sleep(PAUSE_MS);
      for (let at = 0; at <= REPEATS; at++) times.push(await processorTime(() => ask(...request)));
      add(`${work}: after a pause`, 'CPU ms', times.shift());
      add(`${work}: again`, 'CPU ms', times.sort((a, b) => a - b)[REPEATS >> 1]);
    }
  } finally {
    await server.close();
  }

  for (const [work, path] of Object.entries({ store, run: folder })) {
    let written;
    const report = async () =>
      (written = await keplm.writeReport({ paths: [path], out: join(scratch, 'report.html'), threads: 1 }));
    add(`report on the ${work}`, 'CPU s', (await processorTime(report)) / 1000);
    add('its page', 'kB', written.bytes / 1000);
  }
  return rows;
}
