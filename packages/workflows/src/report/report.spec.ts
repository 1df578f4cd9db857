import { appendFileSync, cpSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { indexGraph, Random, range } from 'keplm/core';
import { evaluateRun } from '../evaluate-run';
import { initEncoder } from '../init-encoder';
import { pretrain } from '../pretrain';
import { finetune } from '../tasks/finetune';
import { trainEmbeddings } from '../train-embeddings';
import { mapEntities } from './entity-map';
import { makeWorld, MARKUP } from './testing/world';
import { writeReport } from './write-report';

let world;
beforeAll(async () => (world = await makeWorld()));
const at = (name) => join(world.folder, name);
const report = (paths, options = {}) => writeReport({ paths, out: at('report.html'), threads: 1, ...options });

it("counts a store's degrees, hubs, relations and leaks", async () => {
  const [store] = (await report([world.store])).stores;
  // One neighbour: the university and the ten last towns. Two: the markup and both ends of the chain. Three: the rest.
  expect(store.degrees.map(Object.values)).toEqual([
    [1, 1, 11],
    [2, 2, 3],
    [3, 4, 19],
    [5, 8, 0],
    [9, 16, 0],
    [17, 32, 1],
  ]);
  expect(store.longTail).toMatchObject({ maxNeighbors: 1, entities: 11 });
  expect(store.longTail.sample.map(({ neighbors }) => neighbors)).toEqual([1, 1, 1, 1, 1, 1]);
  expect(store.hubs[0]).toEqual({ id: 'china', name: '中国', neighbors: 32 });
  expect(store.relations.map(({ id, facts }) => [id, facts])).toEqual([
    ['near', 35],
    ['in', 34],
  ]);
  expect(store.findings[0]).toEqual({ level: 'leak', text: 'Also in training: 1 of 12 test triples.' });
});

it('gives the figures of kg eval with an interval for each slice, on a page where names stay data', async () => {
  const [run] = (await report([world.run])).runs;
  const evaluation = await evaluateRun({ run: world.run, threads: 1 });
  const [low, high] = evaluation.intervals.mrr;
  expect(run).toMatchObject({ method: 'distmult', finished: true, steps: world.trained.steps, notes: [] });
  expect(run.ranking.overall.mrr).toEqual({ value: evaluation.mrr, low, high });
  for (const [slice, key] of [
    ['byRelation', 'id'],
    ['byNeighbors', 'neighbors'],
  ]) {
    expect(run.ranking[slice]).toHaveLength(evaluation[slice].length);
    for (const { [key]: label, mrr, queries } of run.ranking[slice]) {
      expect(mrr.value).toBe(evaluation[slice].find((group) => group[key] === label).mrr);
      expect(mrr.low < mrr.value && mrr.value < mrr.high).toBe(queries >= 10);
    }
  }
  expect(run.validation.series.mrr.map(({ epoch }) => epoch)).toEqual([2, 4, 6]);
  const page = readFileSync(at('report.html'), 'utf8');
  const embedded = JSON.parse(/id="report">([^<]*)<\/script>/.exec(page)[1]);
  expect(embedded.runs[0].map.points.map(({ name }) => name)).toContain(MARKUP);
  expect(page).toContain('Observable, Inc.');
});

it('reports a run that was stopped, and one that was killed before it had a model', async () => {
  const stop = new AbortController();
  const reporter = {
    message: (text) => /^Epoch/.test(text) && stop.abort(),
    task: () => ({ update() {}, finish() {} }),
  };
  const stopped = trainEmbeddings({ ...world.training, out: at('stopped'), reporter, signal: stop.signal });
  await expect(stopped).rejects.toMatchObject({ code: 'KG_INTERRUPTED' });
  cpSync(at('stopped'), at('killed'), { recursive: true });
  for (const file of ['model', 'checkpoint']) rmSync(at(`killed/${file}.safetensors`));
  const line = (step) =>
    `${JSON.stringify({ event: 'train', step, epoch: 0, trainSeconds: step, losses: { ke: step } })}\n`;
  writeFileSync(at('killed/metrics.jsonl'), Array.from(range(1000), (step) => line(step + 1)).join(''));
  appendFileSync(at('killed/metrics.jsonl'), '{"event":"tra');

  const { runs } = await report([at('stopped'), at('killed')], { sample: 5 });
  expect(runs[0]).toMatchObject({ finished: false, ranking: { triples: 5, splitTriples: 12 } });
  expect(runs[1]).toMatchObject({ finished: false, steps: 1000, notes: ['It has no model yet.'] });
  const { linesPerPoint, series } = runs[1].losses;
  expect([linesPerPoint, series.ke.length, series.ke[0].value, series.ke[199].value]).toEqual([5, 200, 3, 998]);
});

it('puts runs of every kind side by side', async () => {
  const [encoder, store] = [at('encoder'), world.store];
  await initEncoder({ store, out: encoder, layers: 1, hidden: 32 });
  writeFileSync(at('corpus.txt'), Array.from(range(30), (town) => `Town ${town} is near Town ${town + 1}\n`).join(''));
  writeFileSync(
    at('task.tsv'),
    `text\tlabel\n${Array.from(range(20), (town) => `Town ${town}\t${town % 2}\n`).join('')}`,
  );
  const common = { encoder, steps: 1, threads: 1, maxLength: 16 };
  await pretrain({ ...common, method: 'kepler', store, out: at('kepler') });
  await pretrain({ ...common, method: 'kg-bert', store, out: at('kg-bert') });
  await pretrain({ ...common, method: 'mlm', corpus: at('corpus.txt'), out: at('mlm') });
  await finetune({ ...common, task: 'classify', train: at('task.tsv'), out: at('task') });

  const { runs } = await report(['kepler', 'kg-bert', 'mlm', 'task'].map(at), { sample: 2 });
  expect(runs.map(({ method, ranking, map }) => [method, ranking?.overall.queries, map?.points.length])).toEqual([
    ['kepler', 4, 34],
    ['kg-bert link', 4, undefined],
    ['mlm', undefined, undefined],
    ['finetune classify', undefined, undefined],
  ]);
  for (const { finished, losses, validation } of runs)
    expect([finished, Object.keys(losses.series).length > 0, Object.keys(validation.series).length > 0]).toEqual([
      true,
      true,
      true,
    ]);

  rmSync(at('kepler/cache'), { recursive: true });
  const [hurried] = (await report([at('kepler')], { maxMinutes: 1e-6 })).runs;
  expect([hurried.ranking, hurried.notes]).toEqual([undefined, [expect.stringContaining('--max-minutes')]]);
});

it('maps like vectors together, in the colour of the hub that they share', async () => {
  const train = Array.from(range(60), (spoke) => ({ head: `e${spoke}`, relation: 'r', tail: `hub${spoke % 3}` }));
  const graph = indexGraph({ train });
  const clusterOf = (name) => +/\d+/.exec(name)[0] % 3;
  const neighbors = Int32Array.from(graph.entities.ids, (id) => (id.startsWith('hub') ? 20 : 1));
  const random = new Random(1);
  const vectorOf = (entity) =>
    [0, 1, 2].map((axis) => +(axis === clusterOf(graph.entities.ids.get(entity))) + 0.05 * random.normal());
  const { groups, points } = await mapEntities(graph, neighbors, async (entities) =>
    Float32Array.from([...entities].flatMap(vectorOf)),
  );
  for (const point of points) {
    const gap = ({ x, y }) => Math.hypot(x - point.x, y - point.y);
    const [nearest] = points.filter((other) => other !== point).sort((a, b) => gap(a) - gap(b));
    expect([clusterOf(nearest.name), clusterOf(groups[point.group])]).toEqual([
      clusterOf(point.name),
      clusterOf(point.name),
    ]);
  }
});

it('refuses a path that is neither a store nor a run, and a file that is no page', async () => {
  await expect(report([world.store, at('files')], { out: at('none.html') })).rejects.toThrow('no store or run at');
  await expect(report([world.store], { out: at('files/train.tsv') })).rejects.toMatchObject({ code: 'KG_USAGE' });
  expect(existsSync(at('none.html'))).toBe(false);
});
