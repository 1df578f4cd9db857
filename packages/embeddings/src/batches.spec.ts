import fc from 'fast-check';
import { indexGraph, Random } from 'keplm/core';
import { openDevice } from 'keplm/engine';
import { expectClose } from 'keplm/testing';
import { candidateCount, epochPlanner } from './batches';
import { defaultSettings, embeddingMethod, Embeddings, findModel, sizeOfGraph } from './index';
import { NegativeSampler } from './negative-sampler';

const complEx = findModel('complex');
const toTriple = ([head, relation, tail]) => ({ head: `e${head}`, relation: `r${relation}`, tail: `e${tail}` });
const someGraph = fc
  .uniqueArray(fc.tuple(fc.nat(3), fc.nat(1), fc.nat(90)), {
    minLength: 1,
    maxLength: 200,
    size: 'max',
    selector: String,
  })
  .map((rows) => indexGraph({ train: rows.map(toTriple), test: [toTriple([0, 0, 99])] }));
const settingsFor = (graph, changes) => ({ ...defaultSettings(complEx, sizeOfGraph(graph)), ...changes });

it('asks every training triple once in each direction, in full batches, with each answer in its own cell', () => {
  const changes = fc.record({
    batchSize: fc.integer({ min: 1, max: 50 }),
    groupSize: fc.integer({ min: 1, max: 9 }),
    negatives: fc.constantFrom('all', 1, 40),
  });
  const property = fc.property(someGraph, changes, (graph, changes) => {
    const settings = settingsFor(graph, changes);
    const width = candidateCount(settings, graph.entities.ids.length);
    const planned = [...epochPlanner(graph, settings)(new Random(1))];
    expect(planned.slice(0, -1).every(({ examples }) => examples === settings.batchSize)).toBe(true);
    const asked = planned.flatMap((plan) => {
      const { anchors, relations, answers, targets, shared } = plan.build(new Random(2));
      const [rows, cells] = [targets.rows.data, targets.cells.data];
      expect(new Set(cells).size).toBe(plan.examples);
      expect([...targets.counts.data]).toEqual(
        Array.from(anchors.data, (_, row) => rows.filter((other) => other === row).length),
      );
      return Array.from(answers.data, (answer, at) => {
        // An answer that is among the candidates must not also stand there as its own negative.
        const column = shared ? shared.candidates.data.indexOf(answer) : answer;
        if (Math.floor(cells[at] / width) !== rows[at] || (column >= 0 && cells[at] % width !== column))
          throw new Error('wrong cell');
        return `${anchors.data[rows[at]]} ${relations.data[rows[at]]} ${answer}`;
      });
    });
    const { train } = graph.triples;
    const expected = [];
    for (let at = 0; at < train.length; at += 3) {
      expected.push(
        `${train[at]} ${train[at + 1]} ${train[at + 2]}`,
        `${train[at + 2]} ${train[at + 1] + graph.relations.ids.length} ${train[at]}`,
      );
    }
    expect(asked.sort()).toEqual(expected.sort());
  });
  fc.assert(property, { seed: 1, numRuns: 60 });
});

it('has the same loss and gradient whether or not answers share a row', async () => {
  const graph = indexGraph({
    train: Array.from({ length: 60 }, (_, at) => toTriple([at % 3, at % 2, 3 + Math.floor(at / 6)])),
  });
  const device = await openDevice({ threads: 1 });
  const results = [];
  for (const groupSize of [1, 8]) {
    const settings = settingsFor(graph, {
      groupSize,
      batchSize: 120,
      negatives: 'all',
      dim: 8,
      dropout: 0,
      relationDropout: 0,
      relationWeight: 0,
      n3: 0.1,
    });
    const embeddings = new Embeddings(complEx, { ...sizeOfGraph(graph), dim: 8, reciprocal: true });
    embeddings.initialize({ seed: 1, initScale: 1 });
    const method = embeddingMethod(embeddings, graph, settings, device);
    const batch = [...method.epoch(new Random(1))][0].build(new Random(1));
    const { link, n3 } = await device.compileTraining(method.losses, method.lossWeights).run(batch, new Random(1));
    results.push({
      rows: batch.anchors.data.length,
      values: [link, n3, ...method.parameters.flatMap(({ gradient }) => [...gradient.toArray()])],
    });
  }
  await device.dispose();
  expect(results[1].rows).toBeLessThan(results[0].rows / 2);
  expectClose(results[1].values, results[0].values, 1e-6);
});

it('weights sampled negatives so that they add up, on average, to all entities', () => {
  // Entity 0 is in every triple, so it is drawn nearly always and must count about once.
  const train = Int32Array.from(Array.from({ length: 499 }, (_, at) => [0, 0, at + 1]).flat());
  const sampler = new NegativeSampler(train, 500, 0.5);
  const random = new Random(1);
  const weights = new Float64Array(500);
  for (let round = 0; round < 400; round++) {
    const { candidates, corrections } = sampler.draw(50, new Int32Array(), new Int32Array(), random);
    candidates.forEach((entity, column) => (weights[entity] += Math.exp(corrections[column]) / 400));
  }
  expect(weights[0]).toBeCloseTo(1, 2);
  expect(weights.reduce((sum, weight) => sum + weight) / 500).toBeCloseTo(1, 1);
});
