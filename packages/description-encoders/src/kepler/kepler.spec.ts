import { join } from 'node:path';
import { indexGraph, Random, range, StringColumn } from 'keplm/core';
import { EXCLUDED } from 'keplm/embeddings';
import { Encoder, wordPieceTokenizer } from 'keplm/encoder';
import { hostTensor, openDevice } from 'keplm/engine';
import { evaluateLinks } from 'keplm/evaluation';
import { expectClose, scratchFolder } from 'keplm/testing';
import { Run, train } from 'keplm/trainer';
import { defaultKeplerSettings, EntityTexts, EntityVectors, keplerMethod, SubgraphSampler, TripleIndex } from '..';
import { withoutSelfLinks } from '../self-links';
import { ZOO_WORDS, zooGraph } from '../testing/zoo-graph';
import { KeplerBatches } from './batches';
import { knowledgeLoss } from './method';

let device;
beforeAll(async () => (device = await openDevice({ threads: 1 })));
afterAll(() => device.dispose());

const ID_PIECES = ['e', 'p', ...Array.from(range(10), (digit) => `##${digit}`)];
const tokenizer = wordPieceTokenizer([...ZOO_WORDS, ...ID_PIECES, 'secret', 'corpus']);
const SIZES = {
  hidden_size: 32,
  num_attention_heads: 2,
  num_hidden_layers: 1,
  intermediate_size: 32,
  max_position_embeddings: 16,
};
const triple = (text) => Object.fromEntries(text.split(' ').map((id, at) => [['head', 'relation', 'tail'][at], id]));
const idsOf = async (text) => (await tokenizer.encode([text], 16))[0].ids;

async function setUp(content, given = {}, corpus = undefined) {
  const graph = indexGraph(content);
  const encoder = Encoder.create(tokenizer, SIZES, new Random(0));
  const texts = new EntityTexts(graph.entities);
  const sampler = new SubgraphSampler(new TripleIndex(graph.triples.train, texts.length), texts, tokenizer);
  const defaults = await defaultKeplerSettings(sampler, 32, { maxLength: 16, batchTokens: 256, ...given });
  const run = await Run.plan({ out: join(scratchFolder(), 'run'), kind: 'kepler', fingerprint: '', defaults, given });
  const method = keplerMethod({ encoder, graph, sampler, corpus }, run, device);
  return { graph, encoder, sampler, run, method, batches: new KeplerBatches(graph, sampler, run.settings, corpus) };
}

async function trained(content, given) {
  const { graph, run, method } = await setUp(content, given);
  await train(method, run, device, { graph });
  return { graph, vectors: await EntityVectors.load(run, graph) };
}

describe('what KEPLER knows of animals that it never saw', () => {
  async function placeAccuracy(redescribe, steps = 120) {
    const content = zooGraph();
    const { graph, vectors } = await trained({ ...content, entities: redescribe(content.entities) }, { steps });
    return (await evaluateLinks(vectors.scorer(device), graph, graph.triples.test)).bySide.tail.hits1;
  }
  const shuffled = (entities) => {
    const descriptions = new Random(2).shuffle(entities.slice(0, 160).map(({ description }) => description));
    return entities.map((entity, at) => ({ ...entity, description: descriptions[at] ?? entity.description }));
  };

  // Guessing among the eight places is right one time in eight.
  it('is where they live', async () => expect(await placeAccuracy((entities) => entities)).toBeGreaterThan(0.9));
  it('is nothing before training', async () =>
    expect(await placeAccuracy((entities) => entities, 0)).toBeLessThan(0.3));
  it('is nothing without descriptions', async () => expect(await placeAccuracy(() => [])).toBeLessThan(0.3));
  it('is nothing with shuffled descriptions', async () => expect(await placeAccuracy(shuffled)).toBeLessThan(0.3));
});

describe('the knowledge loss', () => {
  it.each([
    ['transe', [1, 3, 6]],
    ['transe-l2', [1, 3, Math.sqrt(20)]],
  ])('is a softmax over the distances of h + r to the candidates, in %s', async (score, distances) => {
    const parts = new EntityVectors(indexGraph({ train: [triple('h r t')] }), score, 2);
    parts.relations.parameter.data.set([0, 2]);
    // h + r = (1, 2). After h, which is excluded, come the answer and two negatives.
    const vectors = hostTensor(Float32Array.of(1, 0, 1, 1, 4, 2, 3, -2), [4, 2]);
    const [anchors, relations, answers] = [0, 0, 1].map((id) => hostTensor(Int32Array.of(id)));
    const exclusions = hostTensor(Float32Array.of(EXCLUDED, 0, 0, 0), [1, 4]);
    const queries = { anchors, relations, answers, exclusions, weights: hostTensor(Float32Array.of(1)) };
    const program = device.compile((feeds) => ({ loss: knowledgeLoss(parts, feeds.vectors, feeds.queries, 2) }));
    const expected = Math.log(distances.reduce((sum, distance) => sum + Math.exp((1 - distance) / 2), 0));
    expectClose((await program.run({ vectors, queries })).loss, [expected]);
  });

  it('adds its gradient to that of masked LM, reaches the word table, and leaves the masked-LM head alone', async () => {
    const { method, batches, encoder } = await setUp(zooGraph());
    const { batch } = await batches.draw(new Random(1));
    async function gradients(choose) {
      await device.compileTraining((feeds) => choose(method.losses(feeds))).run(batch, new Random(0));
      const all = new Map(method.parameters.map((parameter) => [parameter, parameter.gradient.toArray()]));
      for (const { gradient } of method.parameters) gradient.clear();
      return all;
    }
    const [ke, mlm, both] = [
      await gradients(({ ke }) => ({ ke })),
      await gradients(({ mlm }) => ({ mlm })),
      await gradients((all) => all),
    ];
    for (const [parameter, sum] of both)
      expectClose(
        sum,
        ke.get(parameter).map((value, at) => value + mlm.get(parameter)[at]),
      );
    expect(ke.get(encoder.bert.words).some(Boolean)).toBe(true);
    for (const own of encoder.maskedLmHead.parameters)
      expect([ke.get(own).some(Boolean), mlm.get(own).some(Boolean)]).toEqual([false, true]);
  });
});

describe('entity vectors', () => {
  it('are no parameters: a larger graph has as many', async () => {
    const sizeOf = async (content) =>
      (await setUp(content)).method.parameters.reduce((sum, { data }) => sum + data.length, 0);
    expect(await sizeOf(zooGraph())).toBe(await sizeOf({ train: [triple('e1 r e2')] }));
  });

  it('are of unit length and equal for equal texts, even for an entity outside training, and with no validation split', async () => {
    const entities = [
      { id: 'e1', description: 'a wild barn' },
      { id: 'e3', description: 'a wild barn' },
    ];
    const { vectors } = await trained(
      { train: [triple('e1 r e2')], test: [triple('e3 r e2')], entities },
      { steps: 2 },
    );
    const [e1, e2, e3] = [0, 1, 2].map((entity) => vectors.entities.data.subarray(32 * entity, 32 * (entity + 1)));
    expectClose(e3, e1);
    expect(Math.hypot(...e2)).toBeCloseTo(1, 5);
    expect(e2[0]).not.toBeCloseTo(e1[0], 4);
  });

  it('come from the description, else the name, else the id', () => {
    const entities = [
      { id: 'a', name: 'Oak', description: 'a tree' },
      { id: 'b', name: 'Elm', description: 'elm is a tree' },
      { id: 'c', name: 'Ash', description: ' ' },
    ];
    const texts = new EntityTexts(indexGraph({ train: [triple('a r b'), triple('c r d')], entities }).entities);
    expect([0, 1, 2, 3].map((entity) => texts.get(entity))).toEqual(['Oak: a tree', 'elm is a tree', 'Ash', 'd']);
    expect(texts.sources()).toEqual({ description: 2, name: 1, id: 1 });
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

describe('a batch', () => {
  it('holds each distinct text once, and counts as negatives just those that are no known training answer', async () => {
    const train = ['e1 r e2', 'e1 r e3', 'e4 r e3', 'e5 s e1'].map(triple);
    const entities = ['e4', 'e5'].map((id) => ({ id, description: 'a barn' }));
    const { batches } = await setUp({ train, test: [triple('e4 r e2')], entities }, { pool: 'cls' });
    const { batch, examples } = await batches.draw(new Random(1));
    const tokens = batch.texts.inputs.tokenIds.data;
    expect(tokens.filter((id) => id === 2)).toHaveLength(4);
    const labels = new Map();
    for (const text of ['e1', 'e2', 'e3', 'a barn']) labels.set((await idsOf(text)).join(), text);
    const textAt = (slot) => labels.get(tokens.subarray(batch.texts.firsts.data[slot]).slice(0, 4).join());

    const { anchors, relations, answers, exclusions } = batch.queries;
    const slots = exclusions.shape[1];
    const asked = Array.from(range(examples), (query) => {
      const rivals = range(slots).filter(
        (slot) => exclusions.data[query * slots + slot] === 0 && slot !== answers.data[query],
      );
      const relation = ['r', 's', 'r⁻¹', 's⁻¹'][relations.data[query]];
      return `${textAt(anchors.data[query])} ${relation} ${textAt(answers.data[query])}: not ${Array.from(rivals, textAt).sort()}`;
    });
    expect(asked.sort()).toEqual([
      'a barn r e3: not e1,e2',
      'a barn s e1: not e2,e3',
      'e1 r e2: not a barn',
      'e1 r e3: not a barn',
      'e1 s⁻¹ a barn: not e2,e3',
      'e2 r⁻¹ e1: not a barn,e3',
      'e3 r⁻¹ a barn: not e2',
      'e3 r⁻¹ e1: not e2',
    ]);
  });

  it('has about as many triples as entities on a sparse graph, where independent triples would give half', async () => {
    const random = new Random(3);
    const train = Array.from(range(2000), (node) => triple(`e${node + 1} r e${random.below(node + 1)}`));
    const { slotOf, rows } = await (await setUp({ train })).sampler.draw({ rows: 32, length: 16 }, random);
    expect(rows.length / slotOf.size).toBeGreaterThan(0.75);
  });

  it('never holds the text of a held-out entity, and takes masked-LM text from the corpus if there is one', async () => {
    const content = zooGraph();
    content.entities.slice(96, 160).forEach((animal) => (animal.description = 'secret'));
    const [, secret, word] = await idsOf('secret corpus');
    for (const corpus of [undefined, StringColumn.from(['corpus corpus corpus'])]) {
      const { batches } = await setUp(content, {}, corpus);
      for (let seed = 0; seed < 10; seed++) {
        const { texts, masked } = (await batches.draw(new Random(seed))).batch;
        // With the picked tokens put back, since masking may swap in any word.
        masked.weights.data.forEach(
          (weight, pick) =>
            weight && (masked.inputs.tokenIds.data[masked.positions.data[pick]] = masked.labels.data[pick]),
        );
        expect([...texts.inputs.tokenIds.data, ...masked.inputs.tokenIds.data]).not.toContain(secret);
        expect(masked.inputs.tokenIds.data.includes(word)).toBe(corpus !== undefined);
      }
    }
  });
});
