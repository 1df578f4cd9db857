import * as tf from '@tensorflow/tfjs';
import { Random } from 'keplm/core';
import { hostTensor, openDevice, Optimizer, ReferenceDevice } from 'keplm/engine';
import { expectClose } from 'keplm/testing';
import { Embedder, Linear, loadEncoder, randomize } from '.';
import {
  expectSameGradients,
  expectSameStates,
  largestGap,
  maskedBatchOf,
  pack,
  readReference,
  statesOf,
  TINY_BERT,
} from './testing/reference';

let device, reference, encoder, bert, first;
beforeAll(async () => {
  device = await openDevice({ threads: 1 });
  reference = await readReference();
});
beforeEach(async () => {
  encoder = await loadEncoder(TINY_BERT);
  bert = encoder.bert;
  first = pack([{ ids: reference.ids[0] }], 1, reference.ids[0].length).inputs();
});
afterAll(() => device.dispose());

const WIDTH = 12;
const run = async (model, feeds) => (await device.compile((inputs) => ({ out: model(inputs) })).run(feeds)).out;
const stateAt = (states, position) => states.slice(position * WIDTH, (position + 1) * WIDTH);
const expectedFirst = () => reference.tensors.get('states').subarray(0, reference.ids[0].length * WIDTH);

describe('against transformers', () => {
  it('gives its tokens and hidden states, packed or not', () => expectSameStates(device, encoder, reference, 1e-5));
  it('gives its masked-LM loss and gradients', () => expectSameGradients(device, encoder, reference, 1e-4));
  it('gives them on the reference device too', () =>
    expectSameGradients(new ReferenceDevice(), encoder, reference, 1e-4));

  it('computes only the positions that are read', async () => {
    const states = await run(({ inputs, read }) => bert.encode(inputs, { read }), {
      inputs: first,
      read: hostTensor(Int32Array.of(3, 0, 3)),
    });
    expectClose(
      states,
      [3, 0, 3].flatMap((position) => [...stateAt(expectedFirst(), position)]),
    );
  });

  it.each(['cls', 'mean'])('pools by %s, in the order of the texts', async (pooling) => {
    const vectors = new Float32Array(4 * WIDTH);
    await new Embedder(device, encoder, pooling, 40).embed({ length: 4, get: (at) => reference.texts[at] }, vectors);
    const states = reference.tensors.get('states');
    let start = 0;
    reference.ids.slice(0, 4).forEach(({ length }, text) => {
      const pooled = Array.from({ length: pooling === 'cls' ? 1 : length }, (_, at) => stateAt(states, start + at));
      expectClose(
        stateAt(vectors, text),
        pooled[0].map((_, at) => pooled.reduce((sum, state) => sum + state[at], 0) / pooled.length),
      );
      start += length;
    });
  });
});

it('drops out in training, the same way for the same seed', async () => {
  const program = device.compileTraining((batch) => ({ mlm: encoder.maskedLmHead.loss(batch) }));
  const batch = await maskedBatchOf(encoder.tokenizer, reference);
  const losses = [];
  for (const seed of [1, 1, 2]) losses.push((await program.run(batch, new Random(seed))).mlm);
  expect(losses[1]).toBe(losses[0]);
  expect(losses[2]).not.toBeCloseTo(losses[0], 3);
});

describe('the seams', () => {
  it('1: positions, segments and the mask alone say how tokens relate', async () => {
    const length = reference.ids[0].length;
    for (const ids of [first.tokenIds, first.positionIds]) ids.data.reverse();
    expectClose(stateAt(await run((inputs) => bert.encode(inputs), first), length - 1), stateAt(expectedFirst(), 0));

    // Token 0 becomes a side branch, as in K-BERT: it sees all the others, and none of them sees it.
    for (let row = 1; row < length; row++) first.mask.data[row * length] = 0;
    const before = await run((inputs) => bert.encode(inputs), first);
    first.segmentIds.data[0] = 1;
    const after = await run((inputs) => bert.encode(inputs), first);
    expectClose(after.subarray(WIDTH), before.subarray(WIDTH));
    expect(largestGap(stateAt(after, 0), stateAt(before, 0))).toBeGreaterThan(0.01);
  });

  it('2: word vectors can be replaced, and rows appended', async () => {
    const blank = { ...first, tokenIds: hostTensor(new Int32Array(first.tokenIds.data.length), first.tokenIds.shape) };
    const replaced = await run(
      ({ inputs, ids }) => bert.runLayers(bert.embed(inputs, bert.words.rows(ids)), inputs.mask),
      { inputs: blank, ids: first.tokenIds },
    );
    expectClose(replaced, expectedFirst());

    const ids = reference.ids[0];
    const feeds = {
      start: pack([{ ids: ids.slice(0, -1) }], 1, ids.length - 1).inputs(),
      last: {
        ...pack([{ ids: ids.slice(-1) }], 1, 1).inputs(),
        positionIds: hostTensor(Int32Array.of(ids.length - 1), [1, 1]),
      },
      mask: first.mask,
    };
    expectClose(
      await run(
        ({ start, last, mask }) => bert.runLayers(tf.concat([bert.embed(start), bert.embed(last)]), mask),
        feeds,
      ),
      expectedFirst(),
    );
  });

  it('3: an attention projection can be replaced by one with its own parameters and inputs', async () => {
    const [layer] = bert.layers;
    const usual = layer.projection;
    const entityQuery = new Linear(`${layer.name}.attention.self.entity_query`, WIDTH, WIDTH);
    randomize(entityQuery, new Random(1));
    layer.projection = {
      parameters: [...usual.parameters, ...entityQuery.parameters],
      project(states, layout, { isEntity }) {
        const queries = tf.add(
          tf.mul(usual.query.apply(states), tf.sub(1, isEntity)),
          tf.mul(entityQuery.apply(states), isEntity),
        );
        return { logits: layout.logits(queries, usual.key.apply(states)), values: usual.value.apply(states) };
      },
    };
    const model = ({ inputs, isEntity }) => bert.encode(inputs, { context: { isEntity } });
    const length = reference.ids[0].length;
    const feeds = { inputs: first, isEntity: hostTensor(new Float32Array(length), [length, 1]) };
    expectClose(await run(model, feeds), expectedFirst());
    feeds.isEntity.data[2] = 1;
    expect(largestGap(await run(model, feeds), expectedFirst())).toBeGreaterThan(0.01);

    expect(encoder.parameters).toContain(entityQuery.parameters[0]);
    await device.compileTraining((batch) => ({ loss: tf.mean(tf.square(model(batch))) })).run(feeds, new Random(0));
    expect(entityQuery.parameters[0].gradient.toArray().some(Boolean)).toBe(true);
  });

  it('4: a tap sees the hidden states and attention weights of each layer', async () => {
    const program = device.compile((inputs) => {
      const layers = [];
      bert.encode(inputs, { tap: (outputs, layer) => (layers[layer] = outputs) });
      return { ...layers[0], last: layers[1].states };
    });
    const { states, attention, last } = await program.run(first);
    expectClose(states, reference.tensors.get('firstLayer/states'));
    expectClose(attention, reference.tensors.get('firstLayer/attention'));
    expectClose(last, expectedFirst());
  });

  it('5: parameters can be frozen by name, and the word table is tied to the masked-LM head', async () => {
    for (const parameter of encoder.parameters) parameter.frozen = parameter.name.startsWith('encoder.layer.0.');
    const before = encoder.parameters.map(({ data }) => data.slice());
    const optimizer = new Optimizer(encoder.parameters, { kind: 'adam' });
    const batch = await maskedBatchOf(encoder.tokenizer, reference);
    await device.compileTraining((feeds) => ({ mlm: encoder.maskedLmHead.loss(feeds) })).run(batch, new Random(0));
    optimizer.update(1, 0.01);
    encoder.parameters.forEach(({ name, data, frozen }, at) => {
      if (!name.endsWith('key.bias')) expect([name, largestGap(data, before[at]) === 0]).toEqual([name, frozen]);
    });
    // "coffee" is hidden, so it is in no input, and only the head can have moved its vector.
    const coffee = reference.ids[1][3];
    expect(batch.inputs.tokenIds.data).not.toContain(coffee);
    expect(largestGap(stateAt(bert.words.data, coffee), stateAt(before[0], coffee))).toBeGreaterThan(0.005);
  });
});

it('leaves rows of pure padding finite', async () => {
  const states = await run((inputs) => bert.encode(inputs), pack([{ ids: reference.ids[0] }], 2, 16).inputs());
  expect(states.every(Number.isFinite)).toBe(true);
  expectClose(await statesOf(device, bert, pack([{ ids: reference.ids[0] }], 2, 16)), expectedFirst());
});
