import type { IndexedGraph, LinkScorer } from 'keplm/core';
import { EXCLUDED } from 'keplm/embeddings';

/** Fewer self-loops than this share of a relation's triples are taken for slips in the data. */
const REFLEXIVE_SHARE = 0.01;

/** For each directed relation, whether its training triples link entities to themselves. */
export function reflexiveRelations({ relations, triples: { train } }: IndexedGraph): boolean[] {
  const margins = new Float64Array(relations.ids.length);
  for (let at = 0; at < train.length; at += 3)
    margins[train[at + 1]] += +(train[at] === train[at + 2]) - REFLEXIVE_SHARE;
  return [...margins, ...margins].map((margin) => margin > 0);
}

/** No text is more like an entity's than its own, so without this the best answer to most queries is the query's anchor. */
export function withoutSelfLinks(scorer: LinkScorer, graph: IndexedGraph): LinkScorer {
  const reflexive = reflexiveRelations(graph);
  return {
    ...scorer,
    async score(queries, candidates) {
      const scores = await scorer.score(queries, candidates);
      queries.anchors.forEach((anchor, row) => {
        if (reflexive[queries.relations[row]]) return;
        for (let at = candidates.indexOf(anchor); at >= 0; at = candidates.indexOf(anchor, at + 1)) {
          scores[row * candidates.length + at] = EXCLUDED;
        }
      });
      return scores;
    },
  };
}
