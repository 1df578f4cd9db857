import fc from 'fast-check';
import { indexGraph } from 'keplm/core';
import {
  classifyTriples,
  evaluateLinks,
  predictEntities,
  predictRelations,
  relationScorer,
  rankAnswers,
  rankIntervals,
  rankMetrics,
  rankOf,
  withValidationSplit,
} from './index';

const scorerOf = (score) => ({
  score: async ({ anchors, relations }, candidates) =>
    Float32Array.from(
      [...anchors].flatMap((anchor, query) =>
        [...candidates].map((candidate) => score(anchor, relations[query], candidate)),
      ),
    ),
});
const triples = (text) =>
  text
    .split(', ')
    .map((row) => row.split(' '))
    .map(([head, relation, tail]) => ({ head, relation, tail }));
const rowsOf = (flat) => Array.from({ length: flat.length / 3 }, (_, row) => [...flat.subarray(3 * row, 3 * row + 3)]);
const oneQuery = (answer) => ({
  anchors: Int32Array.of(0),
  relations: Int32Array.of(0),
  answers: Int32Array.of(answer),
});

const someTriples = fc.array(
  fc.record({
    head: fc.constantFrom(...'abcdefg'),
    relation: fc.constantFrom('r', 's'),
    tail: fc.constantFrom(...'abcdefg'),
  }),
  { minLength: 1, maxLength: 15 },
);
const someGraph = fc.record({ train: someTriples, valid: someTriples, test: someTriples }).map(indexGraph);
const someTile = fc.record({ queries: fc.integer({ min: 1, max: 5 }), candidates: fc.integer({ min: 1, max: 8 }) });
/** Few distinct values, so that ties are common. */
const someScores = fc
  .nat(99)
  .map((salt) => (anchor, relation, candidate) => ((anchor + 3) * (relation + 5) * (candidate + salt) + salt) % 4);

function answersOf(graph, anchor, relation) {
  const count = graph.relations.ids.length;
  const all = Object.values(graph.triples).flatMap(rowsOf);
  return new Set(
    all.flatMap(([h, r, t]) => [
      ...(h === anchor && r === relation ? [t] : []),
      ...(t === anchor && r + count === relation ? [h] : []),
    ]),
  );
}

describe('filtered ranking', () => {
  it('ranks the answer mid-field when every candidate has the same score', async () => {
    const [standing] = await rankAnswers(
      scorerOf(() => 7),
      5,
      oneQuery(0),
      [Int32Array.of(0, 3)],
    );
    // Entity 3 is another true answer and drops out. Four candidates tie for places 1 to 4.
    expect([rankOf(standing), standing.candidates]).toEqual([2.5, 4]);
  });

  it('agrees with sorting each query by itself, whatever the tile size', async () => {
    const property = fc.asyncProperty(someGraph, someTile, someScores, async (graph, tile, score) => {
      const entities = [...Array(graph.entities.ids.length).keys()];
      const rank = (anchor, relation, answer) => {
        const known = answersOf(graph, anchor, relation);
        const sorted = entities
          .filter((entity) => entity === answer || !known.has(entity))
          .map((entity) => score(anchor, relation, entity))
          .sort((a, b) => b - a);
        const own = score(anchor, relation, answer);
        return 1 + (sorted.indexOf(own) + sorted.lastIndexOf(own)) / 2;
      };
      const tails = rowsOf(graph.triples.test).map(([h, r, t]) => rank(h, r, t));
      const heads = rowsOf(graph.triples.test).map(([h, r, t]) => rank(t, r + graph.relations.ids.length, h));
      const mean = (values) => values.reduce((sum, value) => sum + value) / values.length;
      const result = await evaluateLinks(scorerOf(score), graph, graph.triples.test, { tile, candidates: 'all' });
      expect(result.mrr).toBeCloseTo(mean([...tails, ...heads].map((value) => 1 / value)), 10);
      expect(result.hits3).toBeCloseTo(mean([...tails, ...heads].map((value) => +(value <= 3))), 10);
      expect(result.bySide.head.mr).toBeCloseTo(mean(heads), 10);
      expect(result.bySide.tail.mr).toBeCloseTo(mean(tails), 10);
    });
    await fc.assert(property, { seed: 1, numRuns: 60 });
  });

  it('gives a constant scorer an adjusted rank of 0, and one that knows every fact an MRR of 1', async () => {
    const [graph] = fc.sample(someGraph, { seed: 5, numRuns: 1 });
    const oracle = scorerOf((anchor, relation, candidate) => +answersOf(graph, anchor, relation).has(candidate));
    expect(
      (
        await evaluateLinks(
          scorerOf(() => 1),
          graph,
          graph.triples.test,
        )
      ).amri,
    ).toBeCloseTo(0, 10);
    expect(await evaluateLinks(oracle, graph, graph.triples.test)).toMatchObject({ mrr: 1, amri: 1 });
  });

  it.each([NaN, Infinity, -Infinity])('refuses a score of %d, for the answer or a rival', async (bad) => {
    for (const answer of [0, 4]) {
      const ranking = rankAnswers(
        scorerOf((_, __, candidate) => (candidate === 4 ? bad : 0)),
        5,
        oneQuery(answer),
        [new Int32Array()],
        { tile: { queries: 1, candidates: 2 } },
      );
      await expect(ranking).rejects.toMatchObject({ code: 'KG_NOT_FINITE' });
    }
  });

  describe('on a graph with an unseen entity', () => {
    const graph = indexGraph({ train: triples('a r b, a r c, a s d'), test: triples('b s a, new r a') });
    const evaluate = (options) =>
      evaluateLinks(
        scorerOf(() => 0),
        graph,
        graph.triples.test,
        options,
      );

    it('keeps its triples unless asked, and says so', async () => {
      expect(await evaluate()).toMatchObject({
        queries: 4,
        candidates: 5,
        protocol: { unseenEntities: 'kept', unseenTriples: 1 },
      });
      expect(await evaluate({ dropUnseen: true })).toMatchObject({
        queries: 2,
        candidates: 5,
        protocol: { unseenEntities: 'dropped' },
      });
    });

    it('slices by the neighbours of the answer and by relation', async () => {
      const { byNeighbors, byRelation } = await evaluate();
      expect(byNeighbors.map(({ neighbors, queries }) => [neighbors, queries])).toEqual([
        ['0', 1],
        ['1', 1],
        ['3-5', 2],
      ]);
      expect(byRelation.map(({ id, queries }) => [id, queries])).toEqual([
        ['r', 2],
        ['s', 2],
      ]);
    });

    it('samples queries and never candidates', async () => {
      expect(await evaluate({ sample: 1 })).toMatchObject({
        queries: 2,
        candidates: 5,
        protocol: { sampled: true, triples: 2 },
      });
    });
  });

  it('gives the interval of a proportion, counting the two queries of a triple as one draw', () => {
    const standings = Array.from({ length: 800 }, (_, query) => ({
      above: query < 400 ? 0 : 20,
      tied: 0,
      candidates: 50,
    }));
    expect(rankMetrics(standings).hits1).toBe(0.5);
    // 0.5 ± 1.96 √(0.25 / 400)
    const [low, high] = rankIntervals(standings).hits1;
    expect(low).toBeCloseTo(0.451, 2);
    expect(high).toBeCloseTo(0.549, 2);
  });
});

describe('prediction', () => {
  it('lists what a stable sort of the new candidates lists', async () => {
    const property = fc.asyncProperty(
      someGraph,
      someTile,
      someScores,
      fc.integer({ min: 1, max: 9 }),
      fc.boolean(),
      async (graph, tile, score, top, includeKnown) => {
        const known = answersOf(graph, 0, 0);
        const expected = Array.from({ length: graph.entities.ids.length }, (_, index) => ({
          index,
          score: score(0, 0, index),
          known: known.has(index),
        }))
          .filter(({ known }) => includeKnown || !known)
          .sort((a, b) => b.score - a.score);
        expect(await predictEntities(scorerOf(score), graph, oneQuery(0), { top, includeKnown, tile })).toEqual([
          expected.slice(0, top),
        ]);
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 60 });
  });

  it('scores a relation by both its directions, and leaves out one that already links the pair', async () => {
    const graph = indexGraph({ train: triples('a r b, b s a, b t a') });
    const scorer = scorerOf((anchor, relation, candidate) =>
      anchor === candidate ? NaN : [9, 1, 4, 9, 5, 0][relation],
    );
    const [candidates] = await predictRelations(relationScorer(scorer, graph.relations.ids.length), graph, [[0, 1]], {
      top: 5,
    });
    expect(candidates.map(({ index, score }) => [index, score])).toEqual([
      [1, 3],
      [2, 2],
    ]);
  });
});

it('classifies with thresholds from validation, and a shared one for a relation that validation lacks', async () => {
  const graph = indexGraph({
    train: triples('0 r 0'),
    valid: triples('0 r 4, 0 r 5, 0 s 14'),
    test: triples('0 r 3.5, 0 s 11, 0 t 9'),
    negatives: { valid: triples('0 r 1, 0 r 2, 0 s 10'), test: triples('0 r 2.5, 0 s 13, 0 t 1') },
  });
  const valueOf = (entity) => Number(graph.entities.ids.get(entity));
  // A triple scores its tail's number. Thresholds are 3 for r, 12 for s and 3 overall, so both s triples are misjudged.
  const result = await classifyTriples(
    scorerOf((anchor, _, candidate) => valueOf(anchor) + valueOf(candidate)),
    graph,
    'test',
  );
  expect(result.accuracy).toBeCloseTo(4 / 6);
  expect(result.f1).toBeCloseTo(2 / 3);
});

it('holds out a seeded twentieth for validation, leaving every entity in training', () => {
  const train = Array.from({ length: 400 }, (_, at) => ({
    head: `e${at % 20}`,
    relation: 'r',
    tail: at < 200 ? `leaf${at}` : `t${Math.floor(at / 20)}`,
  }));
  const graph = indexGraph({ train });
  const split = withValidationSplit(graph, 1).triples;
  expect(rowsOf(split.valid)).toHaveLength(20);
  expect([...rowsOf(split.train), ...rowsOf(split.valid)].sort()).toEqual(rowsOf(graph.triples.train).sort());
  expect(new Set(rowsOf(split.train).flatMap(([head, , tail]) => [head, tail])).size).toBe(graph.entities.ids.length);
  expect(withValidationSplit(graph, 1).triples).toEqual(split);
  expect(withValidationSplit(graph, 2).triples).not.toEqual(split);
  expect(withValidationSplit(graph, 1, graph.triples.train).triples.valid).toHaveLength(0);
});
