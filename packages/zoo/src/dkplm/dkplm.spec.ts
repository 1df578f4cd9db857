import * as tf from '@tensorflow/tfjs';
import { indexGraph, Random } from 'keplm/core';
import { addMentions, Linker, LongTail, plainDocument, StringCounts } from 'keplm/corpus';
import { Encoder, wordPieceTokenizer } from 'keplm/encoder';
import { crossEntropy, hostTensor, Parameter, ReferenceDevice } from 'keplm/engine';
import { expectClose } from 'keplm/testing';
import { DKPLM_DEFAULTS, dkplmMethod, FactSource, graphForm } from '.';
import { spanShares, tokenizeWindows, windowsWithin, Proposal, sampledSoftmax } from '../shared';
import { BatchBuilder } from './batches';
import { translate } from './graph-form';
import { embedInjected } from './method';

const HIDDEN = 8;
const device = new ReferenceDevice();
const tokenizer = wordPieceTokenizer([
  ...'ann bob lee met saw in new york born a poet'.split(' '),
  ...'阿司匹林可以缓解头痛。',
]);
const sizes = {
  hidden_size: HIDDEN,
  intermediate_size: 8,
  num_hidden_layers: 1,
  num_attention_heads: 1,
  max_position_embeddings: 16,
};
const encoder = Encoder.create(tokenizer, sizes, new Random(1));
const { bert } = encoder;
const head = encoder.ensureMaskedLmHead(new Random(2), { message() {} });
const graph = indexGraph({
  train: [{ head: 'Ann Lee', relation: 'born in', tail: 'New York' }],
  entities: [{ id: 'Ann Lee', description: 'a poet' }],
});
const linker = Linker.fromGraph(graph);
const settings = { ...DKPLM_DEFAULTS, maxLength: 16, descriptionLength: 8, seed: 0 };
const wordsOf = (ids) => Array.from(ids, (id) => tokenizer.tokenOf(id)).join(' ');
const evaluate = async (feeds, model) =>
  (await device.compile((tensors) => ({ value: model(tensors) })).run(feeds)).value.slice();

let form;
const batchOf = async (...texts) =>
  (
    await new BatchBuilder(form, tokenizer, settings).build(
      texts.map((text) => linker.link(text)),
      new Random(3),
    )
  )[0];
const injected = (batch) => embedInjected(bert, batch, form.read(batch.knowledge).pseudoTokens);
const statesOf = (batch) => evaluate(batch, (own) => bert.runLayers(injected(own), own.masked.inputs.mask));

async function train(batch, mlmWeight = 0.5) {
  const method = dkplmMethod({
    encoder,
    head,
    form,
    training: [],
    valid: [],
    settings: { ...settings, mlmWeight },
    device,
  });
  for (const { gradient } of method.parameters) gradient.clear();
  const losses = await device.compileTraining(method.losses, method.lossWeights).run(batch, new Random(1));
  const decoder = form.parameters.find(({ name }) => name === 'dkplm.decoder.weight');
  return { ...losses, decoderLearns: decoder.gradient.toArray().some(Boolean) };
}

beforeAll(async () => {
  const counts = new StringCounts();
  addMentions(counts, linker.link('Ann Lee in New York'));
  const [longTail, facts] = [new LongTail(linker, counts, settings), new FactSource(graph, linker.facts)];
  form = await graphForm({ encoder, facts, longTail, settings, device }, new Random(4));
});

describe('injection', () => {
  it('leaves a text without mentions to plain BERT, with no decoding loss', async () => {
    const batch = await batchOf('bob met a poet');
    expect(await statesOf(batch)).toEqual(await evaluate(batch, ({ masked }) => bert.encode(masked.inputs)));
    expect((await train(batch)).decoding).toBe(0);
  });

  it("changes only the mention's embeddings, and hides its words from every state", async () => {
    const batch = await batchOf('bob met Ann Lee');
    const [ours, plain] = [
      await evaluate(batch, injected),
      await evaluate(batch, ({ masked }) => bert.embed(masked.inputs)),
    ];
    const changed = new Set(
      Array.from(ours.keys())
        .filter((at) => ours[at] !== plain[at])
        .map((at) => Math.floor(at / HIDDEN)),
    );
    expect([...changed]).toEqual([3, 4]);
    const [states, ids] = [await statesOf(batch), batch.masked.inputs.tokenIds.data];
    ids.fill(ids[0], 3, 5);
    expect(await statesOf(batch)).toEqual(states);
    ids[1] = ids[0];
    expect((await statesOf(batch))[3 * HIDDEN]).not.toBe(states[3 * HIDDEN]);
  });

  it('takes the tail less the relation for a head, and the head plus it for a tail', async () => {
    const { signs } = (await batchOf('met Ann Lee', 'New York')).knowledge;
    const meaning = await evaluate({ signs }, (own) => translate(tf.tensor([[3, 1]]), tf.tensor([[1, 1]]), own.signs));
    expect([...meaning.subarray(0, 4)]).toEqual([2, 0, 4, 2]);
  });

  it('encodes each distinct text once, decodes the other entity, and keeps mentions out of masked LM', async () => {
    const { knowledge, masked } = await batchOf('Ann Lee met Ann Lee', 'Ann Lee');
    const texts = wordsOf(knowledge.texts.tokenIds.data).match(/(?<=\[CLS\] ).*?(?= \[SEP\])/g);
    expect(texts.sort()).toEqual(['a poet', 'born in', 'new york']);
    const used = (ids, weights) => wordsOf(ids.data.filter((_, at) => weights.data[at] > 0));
    expect(used(knowledge.targets, knowledge.weights)).toBe('new york new york new york');
    expect(used(masked.labels, masked.weights)).toBe('met');
  });
});

describe('decoding', () => {
  it('has no gradient where masked LM has the whole loss', async () => {
    const batch = await batchOf('bob met Ann Lee');
    expect([(await train(batch, 0.5)).decoderLearns, (await train(batch, 1)).decoderLearns]).toEqual([true, false]);
  });

  it('equals the full cross-entropy with every token as a negative, and corrects for a skewed draw', async () => {
    const words = new Parameter('words', [3, 2]).fillNormal(new Random(1), 1);
    const [states, targets] = [hostTensor(Float32Array.of(1, -2, 0.5, 3), [2, 2]), hostTensor(Int32Array.of(2, 0))];
    const proposal = new Proposal(3, [0, 0, 0, 0, 0, 1, 1]);
    const sampled = (count, random) =>
      evaluate({ states, targets, negatives: proposal.draw(count, targets.data, random) }, (own) =>
        sampledSoftmax(own.states, words, own.targets, own.negatives),
      );
    const full = await evaluate({ states, targets }, (own) =>
      crossEntropy(tf.matMul(own.states, words.read(), false, true), own.targets),
    );
    expectClose(await sampled(3, new Random(1)), full);
    // The chances are 0.6, 0.3 and 0.1. Token 1 is drawn twice, against equal logits.
    states.data.fill(0);
    expectClose(await sampled(2, { next: () => 0.7 }), [Math.log(1 + (2 * 0.1) / 0.3), Math.log(1 + (2 * 0.6) / 0.3)]);
  });

  it('can be given a shuffled graph, which keeps the heads and the tails and breaks their pairs', () => {
    const pairs = indexGraph({
      train: Array.from({ length: 50 }, (_, at) => ({ head: `h${at}`, relation: 'r', tail: `t${at}` })),
    });
    const facts = new FactSource(pairs, Linker.fromGraph(pairs).facts).shuffled(new Random(1));
    const tails = Array.from({ length: 50 }, (_, at) => facts.draw(2 * at, new Random(1)).other);
    expect(new Set(tails).size).toBe(50);
    expect(tails.filter((tail, at) => tail === `t${at}`).length).toBeLessThan(5);
  });
});

describe('windows', () => {
  it('give the tokens of each mention, and drop one that the length cuts', async () => {
    const mentions = [
      { start: 0, end: 4, entity: 0 },
      { start: 8, end: 10, entity: 0 },
    ];
    const spansAt = async (length) => {
      const [window] = await tokenizeWindows([{ text: '阿司匹林可以缓解头痛。', mentions }], tokenizer, length);
      return window.mentions.flatMap(({ start, end }) => [start, end]);
    };
    expect([await spansAt(16), await spansAt(11)]).toEqual([
      [1, 5, 9, 11],
      [1, 5],
    ]);
  });

  it.each(['可以缓解头痛。', 'bob met a poet. '])('of %s fit the length and lose no text', async (sentence) => {
    const windows = windowsWithin(plainDocument(sentence.repeat(20)), 32);
    const lengths = (await tokenizeWindows(windows, tokenizer, 999)).map(({ ids }) => ids.length);
    expect(Math.max(...lengths)).toBeLessThanOrEqual(32);
    expect(
      windows
        .map(({ text }) => text)
        .join('')
        .replaceAll(' ', ''),
    ).toBe(sentence.repeat(20).replaceAll(' ', ''));
  });

  it("pool an entity as the mean of its mentions' means", () => {
    const spans = [
      { start: 0, end: 1 },
      { start: 2, end: 4 },
    ];
    expect([...spanShares([spans], 2, 4).data]).toEqual([0.5, 0, 0.25, 0.25, 0, 0, 0, 0]);
  });
});
