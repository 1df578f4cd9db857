import fc from 'fast-check';
import { indexGraph, Random, range } from 'keplm/core';
import { ensembleScorer, evaluateLinks, fitEnsemble, predictEntities, tripleScorer } from '.';

const triple = (text) => Object.fromEntries(text.split(' ').map((id, at) => [['head', 'relation', 'tail'][at], id]));

function randomGraph(seed, entities, sizes) {
  const random = new Random(seed);
  const draw = (length) =>
    Array.from({ length }, () => triple(`e${random.below(entities)} r${random.below(2)} e${random.below(entities)}`));
  const ring = Array.from(range(entities), (at) => triple(`e${at} r${at % 2} e${(at + 1) % entities}`));
  return indexGraph({ train: ring, valid: draw(sizes), test: draw(sizes) });
}

/** `judge` as a model that pays for each triple, with a count of them. */
function costly(judge) {
  const scorer = tripleScorer(2, async (triples) => {
    scorer.scored += triples.length / 3;
    return Float32Array.from(range(triples.length / 3), (row) => judge(...triples.subarray(3 * row, 3 * row + 3)));
  });
  return Object.assign(scorer, { scored: 0 });
}
const plain = (judge) => ({ score: costly(judge).score });
const { floor, sin } = Math;
const noise = (seed) => (head, relation, tail) => {
  const mixed = sin(12.9898 * head + 78.233 * tail + 37.719 * relation + seed) * 43758.5453;
  return mixed - floor(mixed);
};
const coarse =
  (seed) =>
  (...parts) =>
    floor(4 * noise(seed)(...parts));

describe('a model that pays for each triple', () => {
  it('gets the ranks of the tiled ranker, also when it re-ranks every entity', () =>
    fc.assert(
      fc.asyncProperty(fc.nat(1000), async (seed) => {
        const graph = randomGraph(seed, 9, 6);
        const evaluate = async (scorer, options) =>
          (await evaluateLinks(scorer, graph, graph.triples.test, options)).byRelation;
        const expected = await evaluate(plain(coarse(seed)));
        expect(await evaluate(costly(coarse(seed)))).toEqual(expected);
        expect(await evaluate(costly(coarse(seed)), { rerank: { scorer: plain(coarse(seed + 1)), top: 9 } })).toEqual(
          expected,
        );
      }),
      { seed: 1, numRuns: 4 },
    ));

  const graph = indexGraph({ train: ['a r b', 'c s d', 'e s f'].map(triple), test: ['a r c', 'a r e'].map(triple) });
  const { test } = graph.triples;

  it('scores no filtered candidate, and a repeated query once', async () => {
    const scorer = costly(() => 0);
    await evaluateLinks(scorer, graph, test);
    // (a, r, ?) scores all but b. The two head queries score all six.
    expect(scorer.scored).toBe(5 + 6 + 6);
  });

  it('re-ranks only answers that the first scorer has in its top', async () => {
    // Tails: the first scorer orders a, c, d, e, f. So c is second, and e is third once c is filtered.
    const options = { rerank: { scorer: plain((_, __, tail) => -tail), top: 2 } };
    const { bySide } = await evaluateLinks(
      costly((_, __, tail) => tail),
      graph,
      test,
      options,
    );
    expect(bySide.tail.mr).toBe((1 + 3) / 2);
    const queries = { anchors: Int32Array.of(0), relations: Int32Array.of(0) };
    const [best] = await predictEntities(
      costly((_, __, tail) => tail),
      graph,
      queries,
      { ...options, top: 2 },
    );
    expect(best.map(({ index }) => graph.entities.ids.get(index))).toEqual(['d', 'a']);
  });

  it('goes on from its journal after an interruption, and says how long it will take', async () => {
    const large = randomGraph(0, 300, 20);
    const [done, messages] = [new Map(), []];
    const journal = { done, add: async (standings) => standings.forEach((entry) => done.set(...entry)) };
    const reporter = { message: (text) => messages.push(text), task: () => ({ update() {}, finish() {} }) };
    const failing = costly((...parts) => (done.size > 0 ? NaN : noise(0)(...parts)));
    await expect(evaluateLinks(failing, large, large.triples.test, { journal, reporter })).rejects.toThrow('finite');
    expect(messages[0]).toMatch(/^Scoring 11,\d+ triples will take about/);
    const [resumed, unbroken] = [costly(noise(0)), costly(noise(0))];
    expect(await evaluateLinks(resumed, large, large.triples.test, { journal })).toEqual(
      await evaluateLinks(unbroken, large, large.triples.test),
    );
    expect(resumed.scored).toBeLessThan(unbroken.scored - 3500);
  });
});

describe('an inductive split', () => {
  const graph = indexGraph({
    train: ['a r b', 'b s c'].map(triple),
    valid: [triple('p r q')],
    test: ['x r y', 'x r z'].map(triple),
  });
  it.each([plain, costly])('is ranked among its own entities', async (kind) => {
    const evaluate = (options) =>
      evaluateLinks(
        kind((head, _, tail) => -head - tail),
        graph,
        graph.triples.test,
        options,
      );
    // Earlier entities win. Each tail loses to x alone, the other being filtered, and x is the best head.
    expect(await evaluate()).toMatchObject({ candidates: 3, mr: 1.5, protocol: { setting: 'inductive' } });
    expect(await evaluate({ candidates: 'all' })).toMatchObject({ candidates: 8, mr: 6.5 });
  });
});

describe('models together', () => {
  const graph = randomGraph(3, 80, 60);
  const facts = new Set(
    Object.values(graph.triples).flatMap((all) =>
      Array.from(range(all.length / 3), (row) => all.subarray(3 * row, 3 * row + 3).join()),
    ),
  );
  /** It knows one relation. Of the other it is as sure, and wrong. */
  const expert = (known, scale, shift) =>
    plain((head, relation, tail) => {
      const likes =
        relation === known ? facts.has([head, relation, tail].join()) : noise(9 + known)(head, relation, tail) < 0.05;
      return shift + scale * (noise(known)(head, relation, tail) + 2 * likes);
    });
  const members = [expert(0, 1000, -5000), expert(1, 0.01, 0)];
  const mrrOf = async (scorer, options) => (await evaluateLinks(scorer, graph, graph.triples.test, options)).mrr;
  let weights;
  beforeAll(async () => ({ weights } = await fitEnsemble(members, graph)));

  it('lean on whichever knows the relation, whatever the scale of its scores', async () => {
    expect(Math.max(await mrrOf(members[0]), await mrrOf(members[1]))).toBeLessThan(0.65);
    expect(await mrrOf(ensembleScorer(members, weights, graph))).toBeGreaterThan(0.95);
    expect(weights[0].byRelation[0]).toBeGreaterThan(2 * weights[0].byRelation[1]);
  });

  it("give the same score in any tile, and keep a member's veto", async () => {
    const vetoing = {
      score: async (queries, candidates) =>
        (await members[1].score(queries, candidates)).map((score, at) => (candidates[at] === 7 ? -1e30 : score)),
    };
    const scorer = ensembleScorer([members[0], vetoing], weights, graph);
    const queries = { anchors: Int32Array.of(0), relations: Int32Array.of(1) };
    const whole = [...(await scorer.score(queries, range(80)))];
    expect([...(await scorer.score(queries, Int32Array.of(9, 3)))]).toEqual([whole[9], whole[3]]);
    expect(whole[7]).toBeLessThan(-1e29);
    expect(Math.max(...whole.toSpliced(7, 1).map(Math.abs))).toBeLessThan(1000);
  });
});
