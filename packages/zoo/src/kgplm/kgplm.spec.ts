import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import { indexGraph, Random } from 'keplm/core';
import { Linker, parseMarkedText } from 'keplm/corpus';
import { Encoder, wordPieceTokenizer } from 'keplm/encoder';
import { hostTensor, ReferenceDevice } from 'keplm/engine';
import { expectClose } from 'keplm/testing';
import { kgplmMethod } from '.';
import { tokenizeWindows } from '../shared';
import { BatchBuilder } from './batches';
import { KgplmModel } from './model';
import { ReplacementPool } from './pool';
import { sampleRows, samplingNoise } from './sample';

const device = new ReferenceDevice();
const WORDS = 'ann bob cy lee new york rome oslo born in met'.split(' ');
const tokenizer = wordPieceTokenizer(WORDS);
const sizes = {
  hidden_size: 8,
  intermediate_size: 8,
  num_hidden_layers: 1,
  num_attention_heads: 1,
  max_position_embeddings: 32,
};
const settings = { maxLength: 32, batchTokens: 32, batchSize: 4, seed: 0, detectionWeight: 1 };
const listOf = (items) => ({ length: items.length, get: (at) => items[at] });
const marked = (text) => parseMarkedText(text.replace(/[<>]/g, '[ENT]'));
const wordsOf = (ids) => ids.map((id) => tokenizer.tokenOf(id)).join(' ');
const poolOf = (documents, linker) => new ReplacementPool(tokenizer, linker).fill(listOf(documents), 32, new Random(1));
const documents = ['<ann lee> born in <new york>', '<bob> met <cy> in <rome>'].map(marked);

function newEncoder() {
  const encoder = Encoder.create(tokenizer, sizes, new Random(1));
  encoder.bert.dropout = { hidden: 0, attention: 0 };
  encoder.ensureMaskedLmHead(new Random(2), { message() {} });
  return encoder;
}

describe('corruption', () => {
  it('hides mentions whole and within the budget, and replaces whole mentions by others', async () => {
    const [encoder, pool] = [newEncoder(), await poolOf(documents)];
    // "annlee" is a word of several tokens, and "€" is unknown.
    const part = fc.constantFrom('born', 'in', 'annlee', '€', '<ann lee>', '<rome>', '<bob>', '<new york oslo>', '<€>');
    await fc.assert(
      fc.asyncProperty(fc.array(part, { minLength: 1, maxLength: 7 }), fc.nat(), async (parts, seed) => {
        const document = marked(parts.join(' '));
        const [{ ids, mentions }] = await tokenizeWindows([document], tokenizer, 32);
        const [batch] = await new BatchBuilder(encoder, settings, pool).build([document], new Random(seed));
        const [hidden, replaced] = [batch.masked.inputs.tokenIds.data, batch.replaced.data];
        const taken = (values, weights) => [...values.data].filter((_, at) => weights.data[at] > 0);
        const picks = taken(batch.masked.positions, batch.masked.weights);
        const falsified = taken(batch.judged.positions, batch.judged.overwritten);
        expect([hidden.length, replaced.length]).toEqual([32, 32]);
        expect(taken(batch.masked.labels, batch.masked.weights)).toEqual(picks.map((at) => ids[at]));
        ids.forEach((id, at) => {
          if (tokenizer.specialIds.has(id)) expect([...picks, ...falsified]).not.toContain(at);
          if (!picks.includes(at)) expect(hidden[at]).toBe(id);
          if (!falsified.includes(at)) expect(replaced[at]).toBe(id);
        });
        let hiddenMentions = 0;
        for (const { start, end } of mentions) {
          const masks = hidden.subarray(start, end).filter((id) => id === tokenizer.maskId).length;
          const labelled = falsified.filter((at) => at >= start && at < end).length;
          for (const count of [masks, labelled]) expect([0, end - start]).toContain(count);
          if (labelled > 0) expect([...replaced.subarray(start, end)]).not.toEqual(ids.slice(start, end));
          if (masks > 0) hiddenMentions++;
        }
        const budget = Math.max(1, Math.round(0.15 * ids.filter((id) => !tokenizer.specialIds.has(id)).length));
        if (parts.some((part) => /<\w/.test(part))) expect(hiddenMentions).toBeGreaterThan(0);
        if (picks.length > budget)
          expect([hiddenMentions, taken(batch.masked.positions, batch.inMention)]).toEqual([1, picks]);
      }),
      { seed: 1, numRuns: 60 },
    );
  });

  it('leaves a lone mention true about half the time', async () => {
    const builder = new BatchBuilder(newEncoder(), { maxLength: 4, batchTokens: 800 }, await poolOf(documents));
    const [{ judged }] = await builder.build(new Array(200).fill(marked('met <bob>')), new Random(1));
    expect(Math.abs(judged.overwritten.data.filter(Boolean).length - 100)).toBeLessThan(25);
  });

  it("draws a replacement of the mention's type and length, never an alias or one that is also true", async () => {
    const train = [
      ['ann', 'rome'],
      ['bob', 'rome'],
      ['cy', 'oslo'],
    ].map(([head, tail]) => ({ head, relation: 'born in', tail }));
    const texts = [
      ...['ann', 'bob', 'cy'].map((id) => ({ id, name: id, types: ['person'], aliases: id === 'ann' ? ['lee'] : [] })),
      ...['rome', 'oslo', 'york'].map((id) => ({ id, name: id, types: [id === 'york' ? 'shire' : 'city'] })),
    ];
    const linker = Linker.fromGraph(indexGraph({ train }), texts);
    const linked = ['<ann> born in <rome> <york>', '<lee> <bob> <cy> <oslo> <new york>'].map((text) =>
      linker.resolve(marked(text)),
    );
    const pool = await poolOf(linked, linker);
    const [window] = await tokenizeWindows(linked, tokenizer, 32);
    const drawn = (span) =>
      new Set(Array.from({ length: 60 }, (_, seed) => wordsOf(pool.draw(window, span, new Random(seed)))));
    expect(window.mentions.map(drawn)).toEqual(
      [['cy'], ['oslo'], ['ann', 'lee', 'bob', 'cy', 'rome', 'oslo']].map((names) => new Set(names)),
    );
  });
});

describe('sampling', () => {
  it('draws each choice as often as its softmax says', async () => {
    const [draws, shares] = [4000, [0.1, 0.4, 0, 0.2, 0.05, 0.15, 0.1]];
    const logits = hostTensor(
      new Float32Array(draws * 7).map((_, at) => Math.log(shares[at % 7] + 1e-30)),
      [draws, 7],
    );
    const program = device.compile(({ logits, noise }) => ({ ids: tf.cast(sampleRows(logits, noise), 'float32') }));
    const { ids } = await program.run({ logits, noise: samplingNoise(draws, 7, new Random(1)) });
    expectClose(
      shares.map((_, id) => ids.filter((own) => own === id).length / draws),
      shares,
      0.025,
    );
  });
});

describe('what the discriminator reads', () => {
  /** With a generator that favours these tokens, the first most. */
  async function outcome(pool, favoured, text = '<ann lee> met <bob bob>') {
    const encoder = newEncoder();
    const [batch] = await new BatchBuilder(encoder, settings, pool).build([marked(text)], new Random(2));
    const bias = encoder.parameters.find(({ name }) => name === 'cls.predictions.bias').data;
    favoured
      .split(' ')
      .forEach((token, rank) => (bias[bias.findIndex((_, id) => tokenizer.tokenOf(id) === token)] = 90 - 30 * rank));
    const model = new KgplmModel(encoder, encoder.maskedLmHead, new Random(3));
    const { replaced, labels } = await device
      .compile((tensors) => {
        const { replaced, labels } = model.run(tensors);
        return { replaced: tf.cast(replaced, 'float32'), labels };
      })
      .run(batch);
    const hidden = wordsOf([...batch.masked.inputs.tokenIds.data.subarray(1, 6)]);
    return { hidden, text: wordsOf([...replaced.subarray(1, 6)]), labels: [...labels.subarray(0, 4)].join('') };
  }

  it('owes nothing to the weights with two towers', async () => {
    const pool = await poolOf(documents);
    const first = await outcome(pool, 'rome');
    expect(first.labels).toMatch(/1100|0011/);
    expect(await outcome(pool, 'oslo')).toEqual(first);
  });

  it("has the generator's ordinary tokens in the pipeline, and a span is false unless they are all right", async () => {
    const hidden = 'ann lee met [MASK] [MASK]';
    expect(await outcome(undefined, '[MASK] ann')).toEqual({ hidden, text: 'ann lee met ann ann', labels: '0011' });
    expect(await outcome(undefined, 'bob')).toEqual({ hidden, text: 'ann lee met bob bob', labels: '0000' });
    expect(await outcome(undefined, 'cy', '<ann lee> met <cy bob>')).toEqual({
      hidden,
      text: 'ann lee met cy cy',
      labels: '0011',
    });
  });
});

describe.each(['two-tower', 'pipeline'])('the losses of the %s scheme', (scheme) => {
  const encoder = newEncoder();
  let method, batch;
  beforeAll(async () => {
    method = await kgplmMethod({
      encoder,
      training: listOf(documents),
      valid: [],
      settings: { ...settings, scheme },
      device,
    });
    [batch] = await [...method.epoch(new Random(1))][0].build(new Random(1));
  });

  async function gradients(losses, weights, parameters = encoder.bert.parameters) {
    for (const { gradient } of method.parameters) gradient.clear();
    await device.compileTraining(losses, weights).run(batch, new Random(1));
    return parameters.flatMap(({ gradient }) => [...gradient.toArray()]);
  }

  it("both train the one encoder, and without detection are span-masked LM's", async () => {
    const completion = await gradients(method.losses, { detection: 0 });
    const detection = await gradients(method.losses, { completion: 0 });
    for (const own of [completion, detection]) expect(own.some((value) => Math.abs(value) > 1e-4)).toBe(true);
    expectClose(
      await gradients(method.losses, { detection: 30 }),
      completion.map((value, at) => value + 30 * detection[at]),
    );
    expectClose(completion, await gradients(({ masked }) => ({ mlm: encoder.maskedLmHead.loss(masked) })));
    expect(method.parameters.filter(({ name }) => /word_embeddings/.test(name))).toEqual([encoder.bert.words]);
  });

  it("send nothing from detection to the generator's own head", async () => {
    expect((await gradients(method.losses, { completion: 0 }, encoder.maskedLmHead.parameters)).some(Boolean)).toBe(
      false,
    );
  });

  it('give detection ln 2 where its last layer is zero, and 0 where there is no mention', async () => {
    method.parameters.find(({ name }) => name === 'kgplm.discriminator.output.weight').data.fill(0);
    const detectionOf = async (pass) => (await device.compile(method.losses).run(pass)).detection[0];
    expect(await detectionOf(batch)).toBeCloseTo(Math.LN2, 6);
    const [plain] = await new BatchBuilder(encoder, settings).build([marked('born in')], new Random(1));
    expect(await detectionOf(plain)).toBe(0);
  });
});
