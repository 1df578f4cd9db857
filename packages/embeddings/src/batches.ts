import { ownItems, range, ranks, type IndexedGraph, type Random } from 'keplm/core';
import { hostTensor, type HostTensor } from 'keplm/engine';
import { directedQueries } from 'keplm/evaluation';
import type { PlannedBatch } from 'keplm/trainer';
import type { Targets } from './losses';
import { NegativeSampler, type SharedNegatives } from './negative-sampler';
import { QueryGroups, type GroupedBatch, type TrainingTriples } from './query-groups';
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
  /**
   * [candidates]. Absent in 1-vs-all training. With partitions, `corrections` has a row for anchors of each of the
   * two, and `sides` [rows] says which applies.
   */
  shared?: { candidates: HostTensor; corrections: HostTensor; sides?: HostTensor };
  /** []: this rank's share of the step's examples. Absent where it has them all. */
  share?: HostTensor;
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

/** Where a graph's entities are only two of so many partitions. The second starts at `boundary`. */
interface Window {
  partitions: number;
  boundary: number;
}

/** Batches of some triples, each of which is asked in both directions. */
export class BatchBuilder {
  readonly groups: QueryGroups;
  private readonly width: number;
  private readonly sampler?: NegativeSampler;

  constructor(
    private readonly graph: TrainingTriples,
    settings: EmbeddingSettings,
    private readonly window?: Window,
  ) {
    const entityCount = graph.entities.ids.length;
    this.width = candidateCount(settings, entityCount);
    if (this.width < entityCount)
      this.sampler = new NegativeSampler(graph.triples.train, entityCount, settings.frequentShare);
    this.groups = new QueryGroups(graph, groupSize(settings), settings.seed);
  }

  /**
   * This rank's rows of a batch that `sharers` divide, with the negatives that all of them draw. The step has `total`
   * examples.
   */
  build(
    batch: GroupedBatch,
    total: number,
    random: Random,
    sharers = { rank: 0, count: 1 },
  ): EmbeddingBatch | undefined {
    const { width, graph } = this;
    const all = batch.map((queries) => ({ queries, spokesman: queries[random.below(queries.length)] }));
    const sizes = batch.map(({ length }) => length);
    const own = sharers.count === 1 ? all : ownItems(all, sizes, sharers);
    if (own.length === 0) return undefined;

    const examples = own.reduce((sum, { queries }) => sum + queries.length, 0);
    const [chosen, rows] = [new Int32Array(examples), new Int32Array(examples)];
    const counts = new Float32Array(Math.max(own.length, this.groups.rowCapacity(examples)));
    const spokesmen = new Int32Array(counts.length).fill(own[0].queries[0]);
    let first = 0;
    own.forEach(({ queries, spokesman }, row) => {
      chosen.set(queries, first);
      rows.fill(row, first, (first += queries.length));
      counts[row] = queries.length;
      spokesmen[row] = spokesman;
    });
    const distinct = directedQueries(graph.triples.train, graph.relations.ids.length, spokesmen);
    const { answers } = directedQueries(graph.triples.train, graph.relations.ids.length, chosen);
    const sample = this.sampler?.draw(width, answers, rows, random);
    const cells = (sample?.columns ?? answers).map((column, example) => rows[example] * width + column);
    return {
      anchors: hostTensor(distinct.anchors),
      relations: hostTensor(distinct.relations),
      someAnswers: hostTensor(distinct.answers),
      answers: hostTensor(answers),
      targets: { rows: hostTensor(rows), cells: hostTensor(cells), counts: hostTensor(counts) },
      shared: this.window
        ? this.inWindow(this.window, distinct.anchors, sample)
        : sample && { candidates: hostTensor(sample.candidates), corrections: hostTensor(sample.corrections) },
      share: examples < total ? hostTensor(Float32Array.of(examples / total), []) : undefined,
    };
  }

  /**
   * An entity of the anchor's own partition is there in every round, and any other in one round only. So the other
   * stands for as many as there are rounds. With no sample, every entity in the window is a candidate.
   */
  private inWindow(
    { partitions, boundary }: Window,
    anchors: Int32Array,
    sample?: SharedNegatives,
  ): EmbeddingBatch['shared'] {
    const { width } = this;
    const candidates = sample?.candidates ?? range(width);
    const corrections = new Float32Array(2 * width);
    candidates.forEach((entity, column) => {
      const [side, drawn] = [+(entity >= boundary), sample?.corrections[column] ?? 0];
      corrections[side * width + column] = drawn;
      corrections[(1 - side) * width + column] = drawn + Math.log(partitions - 1);
    });
    const sides = hostTensor(anchors.map((anchor) => +(anchor >= boundary)));
    return { candidates: hostTensor(candidates), corrections: hostTensor(corrections, [2, width]), sides };
  }
}

/** Returns the planner of an epoch over the whole graph. */
export function epochPlanner(
  graph: IndexedGraph,
  settings: EmbeddingSettings,
): (random: Random) => Iterable<PlannedBatch<EmbeddingBatch>> {
  const builder = new BatchBuilder(graph, settings);
  return function* (epochRandom) {
    for (const batch of builder.groups.batches(settings.batchSize, epochRandom)) {
      const examples = batch.reduce((sum, { length }) => sum + length, 0);
      yield { examples, build: (random) => builder.build(batch, examples, random, ranks()) ?? [] };
    }
  };
}
