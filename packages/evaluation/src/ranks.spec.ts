import fc from 'fast-check';
import { among, range, ranks } from 'keplm/core';
import { rankAnswers } from './index';

const scoreOf = (anchor, candidate) => (31 * anchor + 17 * candidate) % 7;
const upTo = (max) => fc.integer({ min: 1, max });

it('scores each tile on one rank, and adds up to the standings of a plain count', () =>
  fc.assert(
    fc.asyncProperty(upTo(30), upTo(12), upTo(5), upTo(8), upTo(20), async (entities, asked, count, height, width) => {
      const anchors = range(asked);
      const queries = { anchors, relations: anchors, answers: anchors.map((anchor) => (3 * anchor) % entities) };
      const known = Array.from(anchors, () => Int32Array.of(0));
      const scorer = {
        score: async (part, candidates) =>
          Float32Array.from([...part.anchors].flatMap((anchor) => [...candidates].map((id) => scoreOf(anchor, id)))),
      };
      // The ranks run one after another, so the last has heard from all.
      const sent = [];
      const gather = (value) => (sent.push(value), sent);
      let standings;
      for (const rank of range(count))
        standings = await among({ ...ranks(), rank, count, gather }, () =>
          rankAnswers(scorer, entities, queries, known, { tile: { queries: height, candidates: width } }),
        );
      const expected = Array.from(queries.answers, (answer, anchor) => {
        const rivals = range(entities).filter((id) => id !== answer && id !== 0);
        const gaps = rivals.map((id) => scoreOf(anchor, id) - scoreOf(anchor, answer));
        const [above, tied] = [gaps.filter((gap) => gap > 0).length, gaps.filter((gap) => gap === 0).length];
        return { above, tied, candidates: rivals.length + 1 };
      });
      expect(standings).toEqual(expected);
    }),
    { seed: 1 },
  ));
