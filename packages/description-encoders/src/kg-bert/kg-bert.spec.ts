import { join } from 'node:path';
import * as tf from '@tensorflow/tfjs';
import { indexGraph, Random } from 'keplm/core';
import { Encoder, wordPieceTokenizer } from 'keplm/encoder';
import { openDevice } from 'keplm/engine';
import { evaluateLinks, evaluateRelations } from 'keplm/evaluation';
import { expectClose, scratchFolder } from 'keplm/testing';
import { Run, train } from 'keplm/trainer';
import { ZOO_WORDS, zooGraph } from '../testing/zoo-graph';
import { ClassifierScores, SequenceClassifier } from './classifier';
import { ExampleSampler } from './examples';
import { kgBertMethod } from './method';
import { kgBertTexts, loadKgBert } from './model';
import { cutLengths, Sequences } from './sequences';
import { defaultKgBertSettings } from './settings';

const tokenizer = wordPieceTokenizer([...ZOO_WORDS, 'steve', 'jobs', 'founded', 'apple', 'lives', 'in']);
const SIZES = {
  hidden_size: 32,
  num_attention_heads: 2,
  num_hidden_layers: 1,
  intermediate_size: 32,
  max_position_embeddings: 16,
};
const newEncoder = (sizes = {}) => Encoder.create(tokenizer, { ...SIZES, ...sizes }, new Random(0));
const triple = (text) => Object.fromEntries(text.split(' ').map((id, at) => [['head', 'relation', 'tail'][at], id]));
const sequencesOf = (graph, maxLength = 16, encoder = newEncoder()) =>
  new Sequences(encoder, kgBertTexts(graph, {}), maxLength);
const spell = ({ ids, segmentIds }) => [ids.map((id) => tokenizer.tokenOf(id)).join(' '), segmentIds.join('')];
const founding = (head = 'x', tail = 'y') =>
  indexGraph({
    train: [{ head, relation: '/founded_', tail }],
    entities: [
      { id: head, name: 'Steve Jobs' },
      { id: tail, name: 'Apple' },
    ],
  });

let device;
beforeAll(async () => (device = await openDevice({ threads: 1 })));
afterAll(() => device.dispose());

async function setUp(content, given, encoder = newEncoder()) {
  const graph = indexGraph(content);
  const defaults = defaultKgBertSettings(encoder, given);
  const run = await Run.plan({ out: join(scratchFolder(), 'run'), kind: 'kg-bert', fingerprint: '', defaults, given });
  return { graph, run, encoder, method: kgBertMethod(encoder, graph, run, device) };
}

describe('sequences', () => {
  const graph = founding();
  it('have three separators and segments 0, 1, 0, however they are cut', async () => {
    const spelt = async (maxLength) => spell((await sequencesOf(graph, maxLength).ofTriples(graph.triples.train))[0]);
    expect(await spelt(16)).toEqual(['[CLS] steve jobs [SEP] founded [SEP] apple [SEP]', '00001100']);
    expect(await spelt(7)).toEqual(['[CLS] steve [SEP] founded [SEP] apple [SEP]', '0001100']);
  });
  it('of pairs have segments 0, 1, unless the encoder has only one', async () => {
    const spelt = async (encoder) => spell((await sequencesOf(graph, 16, encoder).ofPairs([[0, 1]]))[0]);
    expect(await spelt()).toEqual(['[CLS] steve jobs [SEP] apple [SEP]', '000011']);
    expect((await spelt(newEncoder({ type_vocab_size: 1 })))[1]).toBe('000000');
  });
  it.each([
    [[4, 4, 4], 11, [4, 4, 3]],
    [[4, 4, 4], 10, [3, 4, 3]],
    // The original would empty the tail here.
    [[5, 5, 1], 7, [3, 3, 1]],
  ])('cut %j to %i tokens as %j', (lengths, budget, kept) => expect(cutLengths(lengths, budget)).toEqual(kept));
});

describe('scores', () => {
  const encoder = newEncoder();
  const classifier = new SequenceClassifier(encoder, 2, new Random(1));
  for (const parameter of classifier.parameters) parameter.fillNormal(new Random(parameter.size), 0.3);
  const score = (graph, triples) =>
    new ClassifierScores(device, classifier, sequencesOf(graph, 16, encoder))
      .triples(1)
      .scoreTriples(Int32Array.from(triples));

  it("are the ordinary sequence classifier's second logit less its first", async () => {
    const [{ ids, segmentIds }] = await sequencesOf(founding()).ofTriples(Int32Array.of(0, 0, 1));
    const row = (values) => ({ data: Int32Array.from(values), shape: [1, 8] });
    const mask = { data: new Float32Array(64).fill(1), shape: [1, 8, 8] };
    const inputs = { tokenIds: row(ids), segmentIds: row(segmentIds), positionIds: row(ids.keys()), mask };
    const { states } = await device.compile((feeds) => ({ states: encoder.bert.encode(feeds) })).run(inputs);
    const dense = ({ parameters: [weight, bias] }, x) =>
      Array.from(bias.data, (sum, out) =>
        x.reduce((total, value, at) => total + value * weight.data[32 * out + at], sum),
      );
    const [no, yes] = dense(classifier.output, dense(encoder.pooler, [...states.subarray(0, 32)]).map(Math.tanh));
    // It is packed second, after the mirrored triple.
    const [mirrored, straight] = await score(founding(), [1, 0, 0, 0, 0, 1]);
    expectClose([straight], [yes - no], 1e-4);
    expect(Math.abs(mirrored - straight)).toBeGreaterThan(1e-3);
  });
  it('depend on texts, and not on ids', async () =>
    expect(await score(founding('p', 'q'), [0, 0, 1])).toEqual(await score(founding(), [0, 0, 1])));
});

describe('examples', () => {
  const draw = (sampler, epoch) => sampler.epoch(new Random(epoch))(0, sampler.perEpoch, new Random(epoch, 1));
  it.each([
    ['classify', 1],
    ['link', 5],
  ])('for %s corrupt one end of each fact %i times, into no fact', (task, ratio) => {
    const graph = indexGraph(zooGraph());
    const rowsOf = (triples) =>
      Array.from({ length: triples.length / 3 }, (_, row) => [...triples.subarray(3 * row, 3 * row + 3)]);
    const facts = new Set(rowsOf(graph.triples.train).map(String));
    const seen = new Set(graph.triples.train);
    const sampler = new ExampleSampler(graph, defaultKgBertSettings(newEncoder(), { task }).negatives);
    const { triples, labels } = draw(sampler, 0);
    const rows = rowsOf(triples);
    expect(rows.map((row) => +facts.has(String(row)))).toEqual(labels);
    expect(new Set(rows.filter((_, at) => labels[at]).map(String))).toEqual(facts);
    expect(rows.length).toBe(96 * (1 + ratio));
    expect(triples.every((entity) => seen.has(entity))).toBe(true);
    for (let first = 0; first < rows.length; first += 1 + ratio) {
      const changes = rows
        .slice(first + 1, first + 1 + ratio)
        .map((row) => row.map((id, at) => +(id !== rows[first][at])).join(''));
      expect([['100'], ['001']]).toContainEqual([...new Set(changes)]);
    }
    expect(new Set(rowsOf(draw(sampler, 1).triples).map(String))).not.toEqual(new Set(rows.map(String)));
  });
  it('end where every corruption is a fact', () => {
    const graph = indexGraph({ train: ['a r a', 'a r b', 'b r a', 'b r b'].map(triple) });
    expect(draw(new ExampleSampler(graph, 1), 0).labels).toEqual(Array(8).fill(1));
  });
});

it.each([
  ['link', 2],
  ['relation', 3],
])('starts %s at a loss of ln %i with a zero output layer, and ranks mid-field', async (task, classes) => {
  const content = { train: ['a r b', 'b s c', 'c t a'].map(triple), test: [triple('a r c')] };
  const { graph, method, encoder } = await setUp(content, { task });
  const classifier = new SequenceClassifier(encoder, classes, new Random(0));
  for (const { name, data } of [...method.parameters, ...classifier.parameters])
    if (name.startsWith('classifier')) data.fill(0);
  const [planned] = method.epoch(new Random(0));
  const [batch] = await planned.build(new Random(0));
  const { loss } = await device.compile((feeds) => ({ loss: tf.addN(Object.values(method.losses(feeds))) })).run(batch);
  expectClose(loss, [Math.log(classes)]);
  const scores = new ClassifierScores(device, classifier, sequencesOf(graph, 16, encoder));
  // Of three entities, the tail query loses b to the filter. Of three relations, none is lost.
  if (task === 'link')
    expect((await evaluateLinks(scores.triples(3), graph, graph.triples.test)).mr).toBe((1.5 + 2) / 2);
  else expect((await evaluateRelations(scores.relations, graph, graph.triples.test)).mr).toBe(2);
});

describe('what KG-BERT knows of animals that it never saw', () => {
  // Each noise is a relation to one place, which the animal's description alone reveals.
  async function accuracy(redescribe) {
    const { entities, ...splits } = zooGraph();
    const relabel = (triples) => triples.map(({ head, tail }) => ({ head, relation: tail, tail: 'zoo' }));
    const content = { train: relabel(splits.train), test: relabel(splits.test), entities: redescribe(entities) };
    const { graph, run, method } = await setUp(content, { task: 'relation', steps: 50, lr: 1e-2 });
    // From BERT's usual small weights, the first token would take hundreds of steps to notice the others.
    for (const parameter of method.parameters)
      if (parameter.shape.length > 1) parameter.fillNormal(new Random(parameter.size, parameter.name.length), 0.15);
    await train(method, run, device, { graph });
    const { relations } = (await loadKgBert(run, graph, device))(graph);
    return (await evaluateRelations(relations, graph, graph.triples.test)).hits1;
  }
  it('is where they live', async () => expect(await accuracy((entities) => entities)).toBeGreaterThan(0.9));
  it('is nothing without descriptions', async () => expect(await accuracy(() => [])).toBeLessThan(0.3));
});
