import type { IndexedGraph, Random } from 'keplm/core';
import { hostTensor, type HostTensor } from 'keplm/engine';
import { directedQueries } from 'keplm/evaluation';
import type { PlannedBatch } from 'keplm/trainer';
import type { Targets } from './losses';
import { NegativeSampler } from './negative-sampler';
import { QueryGroups, type GroupedBatch } from './query-groups';
import type { EmbeddingSettings } from './settings';

/** A row is one distinct query; an example is one of its answers. Spare rows have no example. */
export interface EmbeddingBatch {
  /** [rows] */
  anchors: HostTensor;
  relations: HostTensor;
  /** [rows]: one of each row's answers, at random, which stands for them all in relation prediction. */
  someAnswers: HostTensor;
  /** [examples] */
  answers: HostTensor;
  targets: Targets;
  /** [candidates]. Absent in 1-vs-all training. */
  shared?: { candidates: HostTensor; corrections: HostTensor };
}

/** A row's answers take columns from its negatives. Keeping them under this share keeps the count near what was asked. */
const NEGATIVES_PER_ANSWER = 16;

function groupSize({ negatives, groupSize }: EmbeddingSettings): number {
  return negatives === 'all' ? groupSize : Math.min(groupSize, Math.ceil(negatives / NEGATIVES_PER_ANSWER));
}

/** How many entities each query is scored against, its answers included. */
export function candidateCount(settings: EmbeddingSettings, entityCount: number): number {
  return settings.negatives === 'all' ? entityCount : Math.min(entityCount, settings.negatives + groupSize(settings));
}

/** Returns the planner of an epoch, which asks each training triple in both directions. */
export function epochPlanner(
  graph: IndexedGraph,
  settings: EmbeddingSettings,
): (random: Random) => Iterable<PlannedBatch<EmbeddingBatch>> {
  const { train } = graph.triples;
  const entityCount = graph.entities.ids.length;
  const width = candidateCount(settings, entityCount);
  const sampler = width < entityCount ? new NegativeSampler(train, entityCount, settings.frequentShare) : undefined;
  const groups = new QueryGroups(graph, groupSize(settings), settings.seed);

  function build(batch: GroupedBatch, examples: number, random: Random): EmbeddingBatch {
    const [chosen, rows] = [new Int32Array(examples), new Int32Array(examples)];
    const counts = new Float32Array(groups.rowCapacity(examples));
    const spokesmen = new Int32Array(counts.length).fill(batch[0][0]);
    let first = 0;
    batch.forEach((queries, row) => {
      chosen.set(queries, first);
      rows.fill(row, first, (first += queries.length));
      counts[row] = queries.length;
      spokesmen[row] = queries[random.below(queries.length)];
    });
    const distinct = directedQueries(train, graph.relations.ids.length, spokesmen);
    const { answers } = directedQueries(train, graph.relations.ids.length, chosen);
    const sample = sampler?.draw(width, answers, rows, random);
    const cells = (sample?.columns ?? answers).map((column, example) => rows[example] * width + column);
    return {
      anchors: hostTensor(distinct.anchors),
      relations: hostTensor(distinct.relations),
      someAnswers: hostTensor(distinct.answers),
      answers: hostTensor(answers),
      targets: { rows: hostTensor(rows), cells: hostTensor(cells), counts: hostTensor(counts) },
      shared: sample && { candidates: hostTensor(sample.candidates), corrections: hostTensor(sample.corrections) },
    };
  }

  return function* (epochRandom) {
    for (const batch of groups.batches(settings.batchSize, epochRandom)) {
      const examples = batch.reduce((sum, { length }) => sum + length, 0);
      yield { examples, build: (random) => build(batch, examples, random) };
    }
  };
}
