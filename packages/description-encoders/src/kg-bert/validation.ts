// Ranking every entity would cost more than training does, so validation scores a fixed few thousand sequences.
import { Random, range, type IndexedGraph } from 'keplm/core';
import {
  classifyTriples,
  directedQueries,
  drawFalse,
  evaluateRelations,
  includesSorted,
  knownAnswers,
  labelledSplit,
  rankMetrics,
  rankShortlists,
  sampleTriples,
} from 'keplm/evaluation';
import type { Validation } from 'keplm/trainer';
import type { ClassifierScores } from './classifier';
import type { KgBertTask } from './settings';

const SEQUENCES = 4096;
const RIVALS = 15;

/** Each answer among a few random rivals. That is far easier than full ranking, so the figures have other names. */
function linkValidation(scores: ClassifierScores, graph: IndexedGraph): Validation {
  const relationCount = graph.relations.ids.length;
  const queries = directedQueries(sampleTriples(graph.triples.valid, SEQUENCES / 2 / (1 + RIVALS), 0), relationCount);
  const [entities, random] = [range(graph.entities.ids.length), new Random(0)];
  const rivals = knownAnswers(graph, queries).map((known) => {
    const drawn: number[] = [];
    const isNew = (entity: number): boolean => !includesSorted(known, entity) && !drawn.includes(entity);
    while (drawn.length < Math.min(RIVALS, entities.length - known.length))
      drawn.push(drawFalse(entities, isNew, random)!);
    return Int32Array.from(drawn);
  });
  const shortlists = { queries, relationCount, rivalsOf: (query: number) => rivals[query] };
  return {
    metric: 'sampledMrr',
    async run(control) {
      const standings = await rankShortlists(scores.triples(relationCount), shortlists, control);
      const { mrr, hits1, amri, queries } = rankMetrics([...standings.values()]);
      return { sampledMrr: mrr, sampledHits1: hits1, amri, queries, rivals: RIVALS };
    },
  };
}

function classifyValidation(scores: ClassifierScores, graph: IndexedGraph): Validation {
  const whole = labelledSplit(graph, 'valid');
  const [facts, negatives] = [whole.facts, whole.negatives].map((triples) => sampleTriples(triples, SEQUENCES / 2, 0));
  const scorer = scores.triples(graph.relations.ids.length);
  return {
    metric: 'accuracy',
    run: async (control) => ({
      ...(await classifyTriples(scorer, graph, { facts, negatives }, { ...control, threshold: 0 })),
    }),
  };
}

function relationValidation(scores: ClassifierScores, graph: IndexedGraph): Validation {
  const triples = sampleTriples(graph.triples.valid, SEQUENCES, 0);
  return { metric: 'mrr', run: (control) => evaluateRelations(scores.relations, graph, triples, control) };
}

export const VALIDATIONS: Record<KgBertTask, (scores: ClassifierScores, graph: IndexedGraph) => Validation> = {
  link: linkValidation,
  classify: classifyValidation,
  relation: relationValidation,
};
