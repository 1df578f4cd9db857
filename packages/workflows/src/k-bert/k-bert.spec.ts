import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { Random } from 'keplm/core';
import { Encoder, Packer, saveEncoder, trainTokenizer } from 'keplm/encoder';
import { withDevice } from 'keplm/engine';
import { Framer, PlainBackbone, Predictor, taskKindOf, TaskModel } from 'keplm/tasks';
import { expectClose, kg, kgJson, scratchFile, scratchFolder } from 'keplm/testing';
import { compare, finetune, importGraph, predictTask } from '../index';
import { KBertBackbone, sentenceTree, treeInputs } from 'keplm/zoo';
import { estimate, estimateDifference, studentFactor } from '../compare/statistics';
import { graphVerdict } from '../compare/verdict';
import { loadFacts, rememberedStore } from './graph';

const WORDS =
  'we saw the near kind animal plant home forest born 1999 tim cook ceo apple 北 京 类 别 城 市 人 口 多 在';
const SIZES = { hidden_size: 16, num_attention_heads: 2, intermediate_size: 16, max_position_embeddings: 64 };
const encoder = scratchFolder();
let tokenizer;

function tinyEncoder(layers) {
  const model = Encoder.create(tokenizer, { ...SIZES, num_hidden_layers: layers }, new Random(0));
  // At this width, BERT's first weights are too small for one token to move another.
  for (const { data, shape } of model.parameters) if (shape.length > 1) data.forEach((x, at) => (data[at] = 10 * x));
  return model;
}

beforeAll(async () => {
  tokenizer = await trainTokenizer(new Array(5).fill(WORDS), 200);
  await saveEncoder(tinyEncoder(2), encoder);
});

const tsv = (name, rows) => scratchFile(name, rows.map((row) => `${row.join('\t')}\n`).join(''));

function inputsOf(trees, ablations, length = trees[0].ids.length) {
  const packer = new Packer({ rows: 1, length });
  trees.forEach((tree) => packer.add(tree));
  const { positionIds, mask } = treeInputs(packer, trees, ablations);
  const rows = Array.from({ length }, (_, row) => mask.data.subarray(row * length, (row + 1) * length).join(''));
  return { positions: [...positionIds.data], rows };
}

describe('the sentence tree', () => {
  const trunkOf = (ids) => ({ ids, segmentIds: ids.map((_, at) => at % 2) });
  const example = sentenceTree(trunkOf('[CLS] Tim Cook is visiting Beijing now'.split(' ')), [
    { ids: ['capital', 'China'], mention: { start: 5, end: 6 } },
    { ids: ['is_a', 'City'], mention: { start: 5, end: 6 } },
    { ids: ['CEO', 'Apple'], mention: { start: 1, end: 3 } },
  ]);

  it("has the tokens, soft positions and visible matrix of the paper's example", () => {
    expect(example.ids.join(' ')).toBe('[CLS] Tim Cook CEO Apple is visiting Beijing capital China is_a City now');
    expect(example.segmentIds.join('')).toBe('0100010111110');
    const [trunk, cook, beijing] = ['1110011100001', '1111111100001', '1110011111111'];
    const [ceo, capital, city] = ['0111100000000', '0000000111000', '0000000100110'];
    expect(inputsOf([example])).toEqual({
      positions: [0, 1, 2, 3, 4, 3, 4, 5, 6, 7, 6, 7, 6],
      rows: [trunk, cook, cook, ceo, ceo, trunk, trunk, beijing, capital, capital, city, city, trunk],
    });
  });

  it('loses its soft positions or its matrix to an ablation, and nothing else', () => {
    const whole = inputsOf([example]);
    expect(inputsOf([example], { hardPositions: true })).toEqual({ ...whole, positions: [...example.ids.keys()] });
    expect(inputsOf([example], { allVisible: true })).toEqual({ ...whole, rows: Array(13).fill('1'.repeat(13)) });
  });

  it('keeps the trunk, and lets tokens see each other by the three rules, wherever it is packed', () => {
    const branch = fc.record({ start: fc.nat(5), tokens: fc.integer({ min: 1, max: 3 }), size: fc.nat(3) });
    const property = fc.property(fc.array(branch, { maxLength: 5 }), (drawn) => {
      const mentions = drawn.map(({ start, tokens }) => ({ start, end: start + tokens }));
      // A trunk token's id is its place, and a branch's tokens count down from -1.
      const branches = drawn.map(({ size }, at) => ({ ids: Array(size).fill(~at), mention: mentions[at] }));
      const tree = sentenceTree(trunkOf([0, 1, 2, 3, 4, 5, 6, 7]), branches);
      const { positions, rows } = inputsOf([example, tree], {}, 14 + tree.ids.length);
      expect(tree.places.map((place) => [tree.ids[place], positions[13 + place]].join())).toEqual(
        [...Array(8).keys()].map((at) => `${at},${at}`),
      );
      const hangsOn = (a, b) => a < 0 && b >= mentions[~a].start && b < mentions[~a].end;
      const sees = (a, b) => (a >= 0 && b >= 0) || a === b || hangsOn(a, b) || hangsOn(b, a);
      const expected = tree.ids.map((a) => `${'0'.repeat(13)}${tree.ids.map((b) => +sees(a, b)).join('')}0`);
      expect(rows.slice(13, -1)).toEqual(expected);
    });
    fc.assert(property, { seed: 1, numRuns: 50 });
  });
});

describe('the backbone', () => {
  const COOK = [
    ['Tim Cook', 'ceo', 'Apple'],
    ['Tim Cook', 'home', 'the_forest'],
    ['Tim Cook', 'kind', 'animal'],
    ['Apple', 'kind', 'plant'],
  ];
  const backboneOf = async (store, layers = 2) =>
    new KBertBackbone(tinyEncoder(layers), await loadFacts(store, { maxFacts: 2 }, {}), { kind: 'k-bert' });
  const treeOf = async (backbone, texts, maxLength = 64) => {
    const framer = await Framer.create(tokenizer, maxLength);
    const [tree] = await backbone.sequences([framer.whole(await framer.split(texts))], maxLength);
    return { ...tree, text: tree.ids.map((id) => tokenizer.tokenOf(id)).join(' ') };
  };

  it('gives a subject two facts at most, first facts first, and never at the cost of the text', async () => {
    const backbone = await backboneOf(tsv('cook.spo', COOK));
    const [whole, tight, full] = await Promise.all(
      [64, 13, 8].map((length) => treeOf(backbone, ['Tim Cook saw', 'Apple forest'], length)),
    );
    expect(whole.text).toBe('[CLS] tim cook ceo apple home the forest saw [SEP] apple kind plant forest [SEP]');
    expect(whole.segmentIds.join('')).toBe('000000000011111');
    expect(tight.text).toBe('[CLS] tim cook ceo apple saw [SEP] apple kind plant forest [SEP]');
    expect(full.text).toBe('[CLS] tim cook saw [SEP] apple forest [SEP]');
    expect([whole, tight, full].map(({ notes }) => notes.join())).toEqual([
      'withKnowledge',
      'withKnowledge,factsLeftOut',
      'factsLeftOut',
    ]);
  });

  it("injects CN-DBpedia's literals, and no held-out triple", async () => {
    const store = join(scratchFolder(), 'store');
    await importGraph({ store, format: 'cn-dbpedia', paths: [tsv('baike.txt', [['北京', '人口', '多']])] });
    await importGraph({ store, split: 'test', paths: [tsv('more.tsv', [['北京', '类别', '城市']])] });
    expect((await treeOf(await backboneOf(store), ['在北京'])).text).toBe('[CLS] 在 北 京 人 口 多 [SEP]');
  });

  it('equals plain BERT where nothing matches, and needs two layers for a fact to reach the first token', async () => {
    const examples = ['we saw the forest', 'we saw Tim Cook'].map((text) => ({ texts: [text] }));
    const settings = { seed: 0, maxLength: 32, batchTokens: 48, labels: ['a', 'b'] };
    const logitsOf = async (backbone) => {
      const model = await TaskModel.create(taskKindOf({ task: 'classify' }), backbone, settings);
      const ready = await model.prepare(examples);
      const decisions = await withDevice({ threads: 1 }, (device) => new Predictor(model, device).decide(ready));
      return decisions.map(({ logits }) => logits);
    };
    for (const layers of [1, 2]) {
      const backbone = await backboneOf(tsv('cook.spo', COOK), layers);
      const [known, plain] = [await logitsOf(backbone), await logitsOf(new PlainBackbone(backbone.encoder))];
      expectClose(known[0], plain[0], 1e-7);
      if (layers === 1) expectClose(known[1], plain[1], 1e-7);
      else expect(Math.abs(known[1][0] - plain[1][0])).toBeGreaterThan(1e-5);
    }
  });
});

describe('on a task whose labels only the graph knows', () => {
  const random = new Random(2);
  // No name is in the vocabulary, and none occurs in two rows.
  const things = Array.from({ length: 400 }, (_, at) => [`Q${at}x`, random.below(2) ? 'animal' : 'plant']);
  const factsOf = (things) => things.map(([name, kind]) => [name, 'kind', kind]);
  const rowsOf = (things) => [['text', 'label'], ...things.map(([name, kind]) => [`we saw ${name}`, kind])];
  const store = tsv('kinds.spo', factsOf(things));
  const [train, valid, test] = [[0, 160], [160, 200], [200]].map((at) => tsv('rows.tsv', rowsOf(things.slice(...at))));
  const QUICK = { threads: 1, steps: 60, batchSize: 24, lr: 0.003, headRate: 1, dropout: 0, validateEvery: 100 };
  const options = { ...QUICK, task: 'classify', encoder, train, valid, test };

  it('K-BERT scores 0.95 on new entities, while plain BERT and a shuffled graph stay at chance', async () => {
    const [out, controller] = [scratchFolder(), new AbortController()];
    const store = tsv('kinds.spo', factsOf(things));
    const job = { ...options, store, seeds: 2, out };
    const messages = [];
    const message = (text) => messages.push(text) && text.startsWith('Epoch') && controller.abort();
    const reporter = { message, task: () => ({ update: () => undefined, finish: () => undefined }) };
    await expect(compare({ ...job, reporter, signal: controller.signal })).rejects.toMatchObject({
      code: 'KG_INTERRUPTED',
    });
    const result = await compare({ ...job, resume: true });
    const [plain, graph, shuffled] = result.arms;
    expect(Math.min(...graph.scores)).toBeGreaterThanOrEqual(0.95);
    // Chance is within 0.11 of a half on 200 examples, at three standard errors.
    for (const score of [...plain.scores, ...shuffled.scores]) expect(Math.abs(score - 0.5)).toBeLessThan(0.11);
    expect(result).toMatchObject({
      split: 'test',
      examples: 200,
      verdict: expect.stringMatching(/^The knowledge helped/),
    });
    expect(result.arms.map(({ knowledgeShare }) => knowledgeShare)).toEqual([undefined, 1, 1]);
    // However well the seeds agree, the binomial error of the examples is left.
    expect(plain.interval[1] - plain.mean).toBeGreaterThan(0.04);

    const kept = readdirSync(join(out, 'runs')).map((run) => readdirSync(join(out, 'runs', run)).join());
    expect(kept).toEqual(Array(6).fill('metrics.jsonl,run.json'));
    messages.length = 0;
    expect(await compare({ ...job, resume: true, reporter })).toEqual(result);
    expect(messages).toEqual([]);
    await expect(compare(job)).rejects.toMatchObject({ code: 'KG_EXISTS' });
    for (const change of [{ lr: 0.02 }, { test: valid }, { maxFacts: 1 }])
      await expect(compare({ ...job, ...change, resume: true })).rejects.toMatchObject({ code: 'KG_MISMATCH' });
    writeFileSync(store, 'Q0x\tkind\tforest\n');
    await expect(compare({ ...job, resume: true })).rejects.toThrow('another model or graph for "graph"');
  });

  it('an edited fact changes the tag of its subject alone, with no training', async () => {
    const [run, graph] = [scratchFolder(), tsv('kinds.spo', factsOf(things))];
    const tagged = (things) => [['text_a', 'label'], ...things.map(([name, kind]) => [`${name} saw`, `B-${kind} O`])];
    const [train, valid] = [things.slice(0, 160), things.slice(160, 200)].map((part) => tsv('tags.tsv', tagged(part)));
    const backbone = { kind: 'k-bert', store: graph };
    await finetune({ ...QUICK, steps: 20, lr: 0.01, task: 'tag', encoder, backbone, train, valid, out: run });
    const [[name, kind], other] = things.slice(200);
    const data = tsv('new.tsv', tagged([[name, kind], other]));
    const before = (await predictTask({ run, data, threads: 1 })).predictions;
    expect(before.map(({ prediction }) => prediction.join(' '))).toEqual([`B-${kind} O`, `B-${other[1]} O`]);

    const flipped = kind === 'plant' ? 'animal' : 'plant';
    writeFileSync(graph, readFileSync(graph, 'utf8').replace(`${name}\tkind\t${kind}`, `${name}\tkind\t${flipped}`));
    const after = kgJson(['predict', run, '--data', data, '--explain', '--threads', 1]);
    expect(after.map(({ prediction }) => prediction)).toEqual([[`B-${flipped}`, 'O'], before[1].prediction]);
    expect(after[0].explanation).toEqual([
      { text: 0, start: 0, end: name.length, mention: name, entity: name, relation: 'kind', tail: flipped },
    ]);
    expect((await predictTask({ run, data, store, threads: 1 })).predictions).toEqual(before);
    await expect(predictTask({ run, data, out: graph })).rejects.toMatchObject({ code: 'KG_USAGE' });
  });

  it('a run keeps no password, and cannot send one to another machine', async () => {
    const out = join(scratchFolder(), 'run');
    const backbone = { kind: 'k-bert', store: 'bolt://me:secret@graphs.invalid' };
    await expect(finetune({ ...options, backbone, out })).rejects.toThrow(/^(?!.*secret)/);
    expect(existsSync(out)).toBe(false);
    const environment = jest.replaceProperty(process, 'env', { ...process.env, NEO4J_PASSWORD: 'secret' });
    expect(rememberedStore('bolt://localhost:7687')).toBe('bolt://localhost:7687');
    expect(() => rememberedStore('bolt://graphs.invalid')).toThrow('give that address as --store');
    environment.restore();
    expect(() => rememberedStore(out)).toThrow('no longer at');
  });

  it('a copy of an encoder cannot be told from it', async () => {
    const copy = scratchFolder();
    cpSync(encoder, copy, { recursive: true });
    const arms = [{ name: 'copy', encoder: copy }];
    const { differences, split } = await compare({
      ...options,
      test: undefined,
      steps: 0,
      arms,
      seeds: 2,
      out: scratchFolder(),
    });
    expect(split).toBe('valid');
    expect(differences).toEqual([{ arm: 'copy', against: encoder, mean: 0, interval: [0, 0], finding: 'unclear' }]);
    const { status, stderr } = kg(['finetune', 'tag', '--encoder', copy, '--train', train, '--out', copy, '--k-bert']);
    expect([status, stderr]).toEqual([2, 'kg: K-BERT needs a graph. Give --store.\n']);
  });
});

describe("a comparison's statistics", () => {
  const outcomes = (scores, jackknife = []) => scores.map((score) => ({ score, jackknife }));

  it("have Student's factors to within half a percent", () => {
    // From scipy.stats.t.ppf(0.975, degrees).
    const exact = { 1: 12.7062, 2.5: 3.5747, 5: 2.5706, 8: 2.306, 30: 2.0423 };
    for (const [degrees, factor] of Object.entries(exact)) expect(studentFactor(+degrees) / factor).toBeCloseTo(1, 2);
  });

  it('add the spread of the examples to that of the seeds', () => {
    // The seeds' variance of the mean is 1/3, with 2 degrees.
    expectClose(estimate(outcomes([1, 2, 3])).interval, [2 - 4.3027 / 3 ** 0.5, 2 + 4.3027 / 3 ** 0.5]);
    // These parts add 2/3 × 1/2 = 1/3, with 2 degrees too. Together they have 4.
    const margin = 2.7764 * (2 / 3) ** 0.5;
    expectClose(estimate(outcomes([1, 2, 3], [1.5, 2, 2.5])).interval, [2 - margin, 2 + margin]);
  });

  it('cancel what two arms share', () => {
    const difference = estimateDifference(outcomes([2, 12, 22], [5, 15]), outcomes([1, 11, 21], [4, 14]));
    expect(difference).toEqual({ mean: 1, interval: [1, 1] });
  });

  it.each([
    ['better', 'unclear', 1, /facts get no credit/],
    ['worse', 'better', 1, /did harm/],
    ['unclear', 'better', 1, /no sign/],
    ['better', 'better', 0, /not put to the test/],
  ])('give no credit to a graph that is %s than none, %s than a shuffled one, with share %d', (...row) => {
    const differences = ['plain', 'shuffled'].map((against, at) => ({ arm: 'graph', against, finding: row[at] }));
    expect(graphVerdict(differences, row[2])).toMatch(row[3]);
  });
});
