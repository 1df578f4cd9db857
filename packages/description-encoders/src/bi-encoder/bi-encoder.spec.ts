import { statSync } from 'node:fs';
import { join } from 'node:path';
import { indexGraph, Random, range, StringColumn } from 'keplm/core';
import { Embedder, Encoder, wordPieceTokenizer } from 'keplm/encoder';
import { hostTensor, openDevice } from 'keplm/engine';
import { evaluateLinks } from 'keplm/evaluation';
import { expectClose, scratchFolder } from 'keplm/testing';
import { Run, train } from 'keplm/trainer';
import { biEncoderMethod, defaultBiEncoderSettings, EntityTexts, TextModel } from '..';
import { fitFactors, withNeighborBonus } from '../neighbor-bonus';
import { withoutSelfLinks } from '../self-links';
import { ZOO_WORDS, zooGraph } from '../testing/zoo-graph';
import { PackingEncoder } from './encode-texts';
import { EntityVectors, FileShelf } from './entity-vectors';
import { knowledgeLoss, queryFeeds } from './knowledge-loss';
import { BiEncoder } from './model';
import { StepSampler } from './step-sampler';
import { Packing, TextsToEncode, TokenCache } from './text-passes';

let device;
beforeAll(async () => (device = await openDevice({ threads: 1 })));
afterAll(() => device.dispose());

const ID_PIECES = ['e', 'p', ...Array.from(range(10), (digit) => `##${digit}`)];
const tokenizer = wordPieceTokenizer([...ZOO_WORDS, ...ID_PIECES, 'secret', 'corpus', 'lives', 'in']);
const SIZES = {
  hidden_size: 32,
  num_attention_heads: 2,
  num_hidden_layers: 1,
  intermediate_size: 32,
  max_position_embeddings: 16,
};
const triple = (text) => Object.fromEntries(text.split(' ').map((id, at) => [['head', 'relation', 'tail'][at], id]));
const idsOf = async (text) => (await tokenizer.encode([text], 16))[0].ids;
const ROOMY = { queries: 1000, passes: 1, shape: { rows: 32, length: 16 }, slots: 512 };

async function setUp(content, asked = {}, corpus = undefined) {
  const given = { variant: 'only-desc', maxLength: 16, batchTokens: 256, ...asked };
  const graph = indexGraph(content);
  const encoder = Encoder.create(tokenizer, SIZES, new Random(0));
  const defaults = await defaultBiEncoderSettings(encoder, graph, given);
  const run = await Run.plan({ out: join(scratchFolder(), 'run'), kind: 'kepler', fingerprint: '', defaults, given });
  const method = biEncoderMethod({ encoder, graph, corpus }, run, device);
  const draw = (seed = 1) => method.epoch().next().value.build(new Random(seed));
  const model = new BiEncoder(encoder, run.settings, graph.relations.ids.length);
  model.initialize(new Random(0));
  return { graph, encoder, run, method, draw, model, sampler: new StepSampler(model, graph) };
}

async function trained(content, given) {
  const { graph, run, method } = await setUp(content, given);
  await train(method, run, device, { graph });
  return { graph, run, model: await TextModel.load(run, graph, device) };
}

/** The summed losses and gradients of a step's passes. */
async function gradientsOf({ losses, parameters }, passes, choose = (all) => all) {
  const program = device.compileTraining((feeds) => choose(losses(feeds)));
  let loss = 0;
  for (const pass of passes) loss += (await program.run(pass, new Random(0))).ke;
  const gradients = parameters.map(({ gradient }) => gradient.toArray());
  for (const { gradient } of parameters) gradient.clear();
  await program.dispose();
  return { loss, gradients };
}

describe('what a description encoder knows of animals that it never saw', () => {
  async function placeAccuracy(given, redescribe = (entities) => entities) {
    const content = zooGraph();
    const { graph, model } = await trained(
      { ...content, entities: redescribe(content.entities) },
      { steps: 80, ...given },
    );
    return (await evaluateLinks(await model.scorerFor(graph), graph, graph.triples.test)).bySide.tail.hits1;
  }
  const shuffled = (entities) => {
    const descriptions = new Random(2).shuffle(entities.slice(0, 160).map(({ description }) => description));
    return entities.map((entity, at) => ({ ...entity, description: descriptions[at] ?? entity.description }));
  };

  // Guessing among the eight places is right one time in eight.
  it.each([
    {},
    { variant: 'rel' },
    { variant: 'cond', batchTokens: 768 },
    { variant: 'contrastive' },
    { variant: 'ke', score: 'distmult' },
  ])('is where they live, with %j', async (given) => expect(await placeAccuracy(given)).toBeGreaterThan(0.9));
  it('is nothing before training', async () => expect(await placeAccuracy({ steps: 0 })).toBeLessThan(0.3));
  it('is nothing without descriptions', async () =>
    expect(await placeAccuracy({ variant: 'ke' }, () => [])).toBeLessThan(0.3));
  it.each(['only-desc', 'contrastive'])('is nothing with shuffled descriptions, in %s', async (variant) =>
    expect(await placeAccuracy({ variant }, shuffled)).toBeLessThan(0.3),
  );
});

describe('the knowledge loss', () => {
  // h = (1, 0), r = (0, 2) and t = (1, 1), so h + r = (1, 2) and t - r = (1, -1).
  async function lossOf(settings, others, queries) {
    const model = new BiEncoder({ bert: { config: { hidden_size: 2 } } }, { variant: 'ke', margin: 0, ...settings }, 1);
    model.relations.parameter.data.set([0, 2]);
    const step = { queries, candidates: [0, 1, 2, 3] };
    const feeds = {
      vectors: hostTensor(Float32Array.of(1, 0, 1, 1, ...others), [4, 2]),
      queries: queryFeeds(model, step, [4, 4], 1 / queries.length, [false, false]),
    };
    return (
      await device.compile(({ vectors, queries }) => ({ loss: knowledgeLoss(model, vectors, queries) })).run(feeds)
    ).loss;
  }
  const forTail = { relation: 0, anchor: 0, self: 0, answer: 1, corrupted: [2], known: [1] };
  const forHead = { relation: 1, anchor: 1, self: 1, answer: 0, corrupted: [3], known: [0] };
  const softmax = (distances) => [
    Math.log(distances.reduce((sum, distance) => sum + Math.exp((distances[0] - distance) / 2), 0)),
  ];

  it.each([
    ['in L1', { score: 'transe' }, {}, [1, 3, 6]],
    ['in L2', { score: 'transe-l2' }, {}, [1, 3, Math.sqrt(20)]],
    ['less the other known answers', { score: 'transe' }, { known: [1, 2] }, [1, 6]],
    ['with a margin and the self negative', { score: 'transe', selfNegatives: true, margin: 0.5 }, {}, [1.5, 2, 3, 6]],
  ])('is a softmax over the distances of h + r to the candidates, %s', async (_, settings, query, distances) =>
    expectClose(
      await lossOf({ loss: 'softmax', temperature: 2, ...settings }, [4, 2, 3, -2], [{ ...forTail, ...query }]),
      softmax(distances),
    ),
  );

  it("is the paper's: 0.768682 for distances 1, 3 and 6 under a margin of 4", async () =>
    expectClose(
      await lossOf({ paper: true, score: 'transe', loss: 'logistic', margin: 4 }, [4, 2, 7, -1], [forTail, forHead]),
      [0.768682],
    ));

  it('adds its gradient to that of masked LM, reaches the word table, and leaves the masked-LM head alone', async () => {
    const { method, draw, encoder } = await setUp(zooGraph());
    const passes = await draw();
    const sets = [];
    for (const choose of [({ ke }) => ({ ke }), ({ mlm }) => ({ mlm }), undefined])
      sets.push((await gradientsOf(method, passes, choose)).gradients);
    const [ke, mlm, both] = sets;
    both.forEach((sum, at) =>
      expectClose(
        sum,
        ke[at].map((value, cell) => value + mlm[at][cell]),
      ),
    );
    const reaches = (gradients, parameter) => gradients[method.parameters.indexOf(parameter)].some(Boolean);
    expect(reaches(ke, encoder.bert.words)).toBe(true);
    for (const own of encoder.maskedLmHead.parameters)
      expect([reaches(ke, own), reaches(mlm, own)]).toEqual([false, true]);
  });

  it.each(['contrastive', 'rel'])(
    'has the same value and gradients when they are cached across passes, in %s',
    async (variant) => {
      const results = [];
      for (const passTokens of [2048, 128]) {
        const { method, draw } = await setUp(
          { ...zooGraph(), train: zooGraph().train.slice(0, 30) },
          { variant, mlmShare: 0, batchTokens: 2048, passTokens },
        );
        const passes = await draw();
        results.push({ passes: passes.length, ...(await gradientsOf(method, passes)) });
      }
      const [whole, cached] = results;
      expect([whole.passes, cached.passes > 2]).toEqual([1, true]);
      expect(cached.loss).toBeCloseTo(whole.loss, 4);
      whole.gradients.forEach((gradient, at) => expectClose(cached.gradients[at], gradient, 1e-4));
    },
  );
});

describe('entity vectors', () => {
  it('are no parameters: a larger graph has as many', async () => {
    const sizeOf = async (content) => (await setUp(content)).method.parameters.reduce((sum, { size }) => sum + size, 0);
    expect(await sizeOf(zooGraph())).toBe(await sizeOf({ train: [triple('e1 r e2')] }));
  });

  it('are equal for equal texts, even for an entity outside training or outside the graph', async () => {
    const entities = ['e1', 'e3', 'e4'].map((id) => ({ id, description: 'a wild barn' }));
    const content = { train: [triple('e1 r e2')], test: [triple('e3 r e2')], entities };
    const { model, run } = await trained(content, { steps: 2, paper: true, loss: 'logistic' });
    const { data } = (await model.linkVectors()).entities;
    expectClose(data.subarray(64), data.subarray(0, 32));
    expect(data[32]).not.toBeCloseTo(data[0], 4);
    const scorer = await model.scorerFor(indexGraph({ ...content, test: [...content.test, triple('e4 r e2')] }));
    const [known, added] = await scorer.score(
      { anchors: Int32Array.of(0, 3), relations: new Int32Array(2) },
      Int32Array.of(1),
    );
    expect(added).toBeCloseTo(known, 3);
    expect(statSync(join(run.path('cache'), 'entities.f32')).size).toBe(3 * 32 * 4);
  });

  it('are encoded once, and only when wanted', async () => {
    const encoded = [];
    const embed = async (texts, target) =>
      range(texts.length).forEach((at) => encoded.push(target.fill(+texts.get(at), 2 * at)[2 * at]));
    const path = join(scratchFolder(), 'cache', 'vectors');
    const open = () =>
      new EntityVectors({ embed }, 2, { length: 9, get: (entity) => `${entity + 1}` }, new FileShelf(path));
    expect([...(await open().get(Int32Array.of(5, 6, 1, 5)))]).toEqual([6, 6, 7, 7, 2, 2, 6, 6]);
    expect([...(await open().get(Int32Array.of(0, 1, 6, 7)))]).toEqual([1, 1, 2, 2, 7, 7, 8, 8]);
    expect(encoded).toEqual([6, 7, 2, 1, 8]);
  });

  it('come from the description, else the name, else the id', () => {
    const entities = [
      { id: 'a', name: 'Oak', description: 'a tree' },
      { id: 'b', name: 'Elm', description: 'elm is a tree' },
      { id: 'c', name: 'Ash', description: ' ' },
    ];
    const vocabulary = indexGraph({ train: [triple('a r b'), triple('c r d')], entities }).entities;
    const texts = new EntityTexts(vocabulary);
    expect([0, 1, 2, 3].map((entity) => texts.get(entity))).toEqual(['Oak: a tree', 'elm is a tree', 'Ash', 'd']);
    expect(texts.sources()).toEqual({ description: 2, name: 1, id: 1 });
    expect(new EntityTexts(vocabulary, false).get(0)).toBe('a tree');
  });

  it('answer their own query only under a relation whose training triples do that', async () => {
    const graph = indexGraph({ train: [triple('a near b'), triple('a knows a')] });
    const scorer = withoutSelfLinks({ score: async () => new Float32Array(9) }, graph);
    const scores = await scorer.score(
      { anchors: Int32Array.of(0, 0, 1), relations: Int32Array.of(0, 3, 2) },
      Int32Array.of(0, 1, 1),
    );
    expect([...scores].map((score) => +(score < 0))).toEqual([1, 0, 0, 0, 0, 0, 0, 1, 1]);
  });
});

describe('a conditioned anchor', () => {
  const train = Array.from(range(10), (relation) => triple(`e1 p${relation} e2`));

  it.each(['cond', 'contrastive'])(
    'changes with its relation and not with its batch mates, and leaves the candidate alone, in %s',
    async (variant) => {
      const { model, encoder } = await setUp({ train }, { variant });
      async function encode(relations) {
        const list = new TextsToEncode();
        const refs = [
          list.add('a wild barn'),
          ...relations.map((relation) => model.addAnchor(list, 'a wild barn', relation, `p${relation}`)),
        ];
        const packing = await Packing.of(list, new TokenCache(tokenizer, 16), { rows: 2, length: 32 }, 17);
        const all = await new PackingEncoder(model, device).encode(packing);
        return refs.map((ref) => all.subarray(32 * packing.slotOf(ref)).slice(0, 32));
      }
      const [many, one] = [await encode([...range(20)]), await encode([19])];
      const plain = new Float32Array(32);
      await new Embedder(device, encoder, 'mean', 16, (pooled) => model.finish(pooled)).embed(
        StringColumn.from(['a wild barn']),
        plain,
      );
      expectClose(many[0], plain);
      expectClose(many[20], one[1]);
      expect(Math.hypot(...many[1].map((value, at) => value - many[2][at]))).toBeGreaterThan(0.01);
    },
  );

  it('still ends with its relation when its description is too long', async () => {
    const entities = ['e1', 'e2'].map((id) => ({ id, description: 'wild '.repeat(50) }));
    const { sampler } = await setUp(
      { train: [{ head: 'e1', relation: 'lives in', tail: 'e2' }], entities },
      { variant: 'cond' },
    );
    const { packing } = await sampler.draw(ROOMY, new Random(0));
    const pair = packing.passes[0].packer.texts.find(({ segmentIds }) => segmentIds);
    expect(pair.ids.slice(-3)).toEqual((await idsOf('lives in')).slice(1));
  });
});

it.each([
  ['rel', (scores) => expect(scores).resolves.toHaveLength(1)],
  ['ke', (scores) => expect(scores).rejects.toThrow('has not learned the relation "secret"')],
])('scores an unseen relation only from its text, in %s', async (variant, check) => {
  const { model } = await trained({ train: [triple('e1 barn e2')] }, { variant, steps: 0 });
  const scorer = await model.scorerFor(indexGraph({ train: [triple('e3 secret e4')] }));
  await check(scorer.score({ anchors: Int32Array.of(0), relations: Int32Array.of(0) }, Int32Array.of(1)));
});

describe('a step', () => {
  it('holds each distinct text once, and knows the training answers of each query and no others', async () => {
    const train = ['e1 r e2', 'e1 r e3', 'e4 r e3', 'e5 s e1'].map(triple);
    const entities = ['e4', 'e5'].map((id) => ({ id, description: 'a barn' }));
    const { sampler } = await setUp({ train, test: [triple('e4 r e2')], entities });
    const { packing, queries } = await sampler.draw(ROOMY, new Random(1));
    const labels = new Map();
    for (const text of ['e1', 'e2', 'e3', 'a barn']) labels.set((await idsOf(text)).join(), text);
    const texts = packing.passes[0].packer.texts.map(({ ids }) => labels.get(ids.join()));
    expect(texts).toHaveLength(4);
    const asked = queries.map(
      ({ anchor, relation, answer, known }) =>
        `${texts[anchor]} ${['r', 's', 'r⁻¹', 's⁻¹'][relation]} ${texts[answer]} of ${known.map((slot) => texts[slot]).sort()}`,
    );
    expect(asked.sort()).toEqual([
      'a barn r e3 of e3',
      'a barn s e1 of e1',
      'e1 r e2 of e2,e3',
      'e1 r e3 of e2,e3',
      'e1 s⁻¹ a barn of a barn',
      'e2 r⁻¹ e1 of e1',
      'e3 r⁻¹ a barn of a barn,e1',
      'e3 r⁻¹ e1 of a barn,e1',
    ]);
  });

  it('has about as many triples as entities on a sparse graph, where independent triples give half', async () => {
    const random = new Random(3);
    const train = Array.from(range(2000), (node) => triple(`e${node + 1} r e${random.below(node + 1)}`));
    const triplesPerText = async (sampling) => {
      const { queries, candidates } = await (await setUp({ train }, { sampling })).sampler.draw(ROOMY, random);
      return queries.length / 2 / candidates.length;
    };
    expect(await triplesPerText('neighborhoods')).toBeGreaterThan(0.75);
    expect(await triplesPerText('triples')).toBeLessThan(0.6);
  });

  it('corrupts a triple only into what is no training fact', async () => {
    const { sampler } = await setUp(
      { train: ['e1 r e1', 'e1 r e2', 'e2 r e3'].map(triple) },
      { loss: 'logistic', negatives: 3 },
    );
    const { queries, candidates } = await sampler.draw(ROOMY, new Random(1));
    for (const { corrupted, known } of queries) expect([...corrupted, ...known].sort()).toEqual(candidates.sort());
  });

  it.each([
    [{}, undefined],
    [{ paper: true }, undefined],
    [{}, StringColumn.from(['corpus corpus corpus'])],
  ])(
    'never holds the text of a held-out entity, and takes masked-LM text from a corpus if there is one: %j',
    async (given, corpus) => {
      const content = zooGraph();
      content.entities.slice(96, 160).forEach((animal) => (animal.description = 'secret'));
      const [, secret, word] = await idsOf('secret corpus');
      const { draw } = await setUp(content, given, corpus);
      for (let seed = 0; seed < 10; seed++) {
        const [{ texts, masked }] = await draw(seed);
        const { data } = masked.inputs.tokenIds;
        // With the picked tokens put back, since masking may swap in any word.
        masked.weights.data.forEach(
          (weight, pick) => weight && (data[masked.positions.data[pick]] = masked.labels.data[pick]),
        );
        expect([...texts.inputs.tokenIds.data, ...data]).not.toContain(secret);
        expect(data.includes(word)).toBe(corpus !== undefined);
      }
    },
  );
});

describe('neighbour re-ranking', () => {
  const blind = { score: async ({ anchors }, candidates) => new Float32Array(anchors.length * candidates.length) };

  it('finds the factor under which the answers are most likely', () => {
    // Near candidates have a tenth of the mass and hold half the answers, so their odds need a factor of 9.
    const evidence = Array.from(range(4000), (query) => ({ masses: Float64Array.of(0.9, 0.1), answerAt: query % 2 }));
    const [far, near] = fitFactors(evidence, [1, 1]);
    expect(near / far).toBeCloseTo(9, 1);
  });

  it('tells a link that runs the other way from other links', async () => {
    const link = (relation, from, to) => (at) => triple(`e${at + from} ${relation} e${at + to}`);
    const pairs = Array.from(range(30), (pair) => 2 * pair);
    const back = pairs.map(link('twin', 1, 0));
    const train = [...pairs.map(link('twin', 0, 1)), ...pairs.map(link('next', 1, 2))];
    const graph = indexGraph({ train, valid: back.slice(0, 20), test: back.slice(20) });
    const scorer = await withNeighborBonus(blind, graph, {
      hops: 1,
      temperature: 1,
      folder: scratchFolder(),
      graph,
      scorer: blind,
    });
    expect((await evaluateLinks(scorer, graph, graph.triples.test)).mr).toBe(1);
  });

  it('learns from validation triples which distance a relation favours', async () => {
    const link = (relation, gap) => (at) => triple(`e${at} ${relation} e${at + gap}`);
    const skips = Array.from(range(58), link('skips', 2));
    const graph = indexGraph({
      train: Array.from(range(59), link('next', 1)),
      valid: skips.slice(0, 40),
      test: skips.slice(40),
    });

    const scorer = await withNeighborBonus(blind, graph, {
      hops: 3,
      temperature: 1,
      folder: scratchFolder(),
      graph,
      scorer: blind,
    });
    // Two entities lie two links away, and tie. At the chain's ends there is one.
    expect((await evaluateLinks(scorer, graph, graph.triples.test)).mr).toBeLessThanOrEqual(1.5);
  });
});
