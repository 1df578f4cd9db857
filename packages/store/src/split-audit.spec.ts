import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { Random } from 'keplm/core';
import { dataPath, describeWithData, scratchFolder } from 'keplm/testing';
import { auditStore, openLevelStore, splitStore } from './index';
import { collect, stream, triples } from './testing/batches';

const opened = [];
afterEach(() => Promise.all(opened.splice(0).map((store) => store.close())));

async function storeOf(...batches) {
  opened.push(await openLevelStore(scratchFolder(), { create: true }));
  await opened.at(-1).import(stream(...batches));
  return opened.at(-1);
}

/** 300 entities; every `parent` fact has its `child` inverse. */
function family() {
  const random = new Random(1);
  const pair = () => [`e${random.below(300)}`, `e${random.below(300)}`];
  const kin = Array.from({ length: 400 }, pair).flatMap(([a, b]) => [`${a} parent ${b}`, `${b} child ${a}`]);
  return triples([...kin, ...Array.from({ length: 300 }, () => pair().join(' knows ')), 'e1 rare leaf']);
}

const factsOf = async (store, split) =>
  (await collect(store.triples({ split }))).map(({ head, relation, tail }) => `${head} ${relation} ${tail}`).sort();
const entitiesIn = (facts) => new Set(facts.flatMap((fact) => fact.split(' ').toSpliced(1, 1)));

describe.each(['transductive', 'inductive'])('a %s split', (mode) => {
  it('loses no fact, reaches its sizes and leaks no answer', async () => {
    const store = await storeOf(family());
    const before = await factsOf(store);
    const result = await splitStore(store, { mode, valid: 60, test: 0.1 });
    expect(await factsOf(store)).toEqual(before);
    expect(result.triples).toEqual((await store.stats()).triples);
    expect(60 - result.triples.valid).toBeLessThanOrEqual(1);
    expect(Math.abs(0.1 * before.length - result.triples.test)).toBeLessThanOrEqual(1);
    const { valid, test, rules } = await auditStore(store);
    expect(rules.map(({ kind }) => kind)).toEqual(['inverse', 'inverse']);
    for (const found of [valid, test]) {
      const unseenEntity = mode === 'inductive' ? found.triples : 0;
      expect(found).toMatchObject({ unseenEntity, unseenRelation: 0, pairInTrain: 0, givenAway: 0 });
    }
    const [seen, inValid, inTest] = await Promise.all(
      ['train', 'valid', 'test'].map(async (s) => entitiesIn(await factsOf(store, s))),
    );
    const unseen = (entities) => [...entities].filter((entity) => !seen.has(entity));
    expect(result.unseenEntities).toEqual({ valid: unseen(inValid).length, test: unseen(inTest).length });
    expect(unseen(inValid).filter((entity) => inTest.has(entity))).toEqual([]);
  });

  it('follows from its seed, and is replaced only when asked', async () => {
    const store = await storeOf(family());
    const testFacts = (options) => splitStore(store, { mode, ...options }).then(() => factsOf(store, 'test'));
    const first = await testFacts({ seed: 1 });
    await expect(testFacts({ seed: 2 })).rejects.toMatchObject({ code: 'KG_EXISTS' });
    expect(await testFacts({ seed: 2, replace: true })).not.toEqual(first);
    expect(await testFacts({ seed: 1, replace: true })).toEqual(first);
  });
});

it('refuses to split a graph that has no fact to spare', async () => {
  const store = await storeOf(triples(['a r b', 'c r d', 'e r f']));
  await expect(splitStore(store)).rejects.toThrow('Only 0 of 1 valid triples');
  expect(await factsOf(store, 'train')).toHaveLength(3);
});

it('audits a graph with one fault of each kind', async () => {
  const spouses = ['a', 'b', 'c', 'd'].flatMap((x) => [`${x} spouse ${x}2`, `${x}2 spouse ${x}`]);
  const store = await storeOf(
    triples([...spouses.slice(1), 'a likes b', 'a likes b', 'c likes d', 'd likes d']),
    triples(['a likes b', 'a likes c'], 'valid'),
    triples([spouses[0], 'b likes a', 'a likes c', 'a likes stranger', 'b hates d'], 'test'),
    triples(['c likes d', 'd likes a'], 'test', 'negative'),
  );
  expect(await auditStore(store)).toEqual({
    duplicates: { train: 1, valid: 0, test: 0 },
    selfLoops: 1,
    validAlsoInTest: 1,
    valid: {
      triples: 2,
      alsoInTrain: 1,
      unseenEntity: 0,
      unseenRelation: 0,
      mirrorInTrain: 0,
      pairInTrain: 1,
      givenAway: 1,
      falseNegatives: 0,
    },
    // `b likes a` has its mirror in train, but liking is mutual in only 2 of 5 facts, so it is not given away.
    test: {
      triples: 5,
      alsoInTrain: 0,
      unseenEntity: 1,
      unseenRelation: 1,
      mirrorInTrain: 2,
      pairInTrain: 2,
      givenAway: 1,
      falseNegatives: 1,
    },
    rules: [
      { kind: 'symmetric', premise: 'spouse', conclusion: 'spouse', confidence: 1, givesAway: { valid: 0, test: 1 } },
    ],
  });
});

describeWithData('WN18RR', () => {
  it('has 210 test triples with an unseen entity and 1,086 whose mirror is in train', async () => {
    const read = (name) => gunzipSync(readFileSync(dataPath('wn18rr', `${name}.tsv.gz`))).toString();
    const batch = (name, split) =>
      triples(
        read(name)
          .trimEnd()
          .split('\n')
          .map((line) => line.split('\t')),
        split,
      );
    const store = await storeOf(batch('train', 'train'), batch('dev', 'valid'), batch('test', 'test'));
    expect((await auditStore(store)).test).toMatchObject({ unseenEntity: 210, mirrorInTrain: 1086 });
  });
});
