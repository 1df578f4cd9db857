import { alone, range, ranks, type IndexedGraph, type JobControl } from 'keplm/core';
import { Contest, rankMetrics, sampleTriples } from 'keplm/evaluation';
import type { Validation } from 'keplm/trainer';
import { MemoryShelf, TEXTS_AT_ONCE } from './entity-vectors';
import type { BiEncoderScoring } from './scorer';

/** Up to this many entities, validation encodes them all, and the run keeps their vectors. */
const MOST_ENCODED = 50_000;
const MOST_TRIPLES = 5000;
const SAMPLED = { triples: 1000, candidates: 5000 };

export const validationSize = ({ entities }: IndexedGraph): typeof SAMPLED =>
  entities.ids.length <= MOST_ENCODED ? { triples: MOST_TRIPLES, candidates: entities.ids.length } : SAMPLED;

const TIMED_TEXTS = 256;
/** Of validation's time beyond encoding: ranking, and writing the model. */
const TIME_MARGIN = 1.15;

/** Filtered ranking of the validation triples, with every candidate encoded afresh. */
export class TextValidation implements Validation {
  readonly metric = 'mrr';
  /** The vectors that the latest validation encoded. */
  shelf = new MemoryShelf();
  private readonly contest: Contest;

  /** `encodesQueries`: whether each query costs a text of its own. */
  constructor(
    private readonly scoring: BiEncoderScoring,
    private readonly graph: IndexedGraph,
    private readonly encodesQueries: boolean,
  ) {
    const { valid } = graph.triples;
    const { triples, candidates } = validationSize(graph);
    this.contest = Contest.of(graph, valid, sampleTriples(valid, triples, 0)).amongAtMost(candidates);
  }

  async run(control: JobControl): Promise<Record<string, number>> {
    const { scoring, graph } = this;
    this.shelf = new MemoryShelf();
    const scorer = scoring.scorer(graph, scoring.entityVectors(graph, this.shelf, control));
    const standings = await this.contest.rank(scorer, control);
    return { ...rankMetrics(standings), candidates: this.contest.candidates.length };
  }

  async estimateSeconds(): Promise<number> {
    const { scoring, graph } = this;
    const { candidates, queries } = this.contest;
    const timed = range(Math.min(TIMED_TEXTS, candidates.length)).map(
      (at, _, all) => candidates[Math.floor((at * candidates.length) / all.length)],
    );
    const encode = (entities: Int32Array): Promise<unknown> =>
      alone(() => scoring.entityVectors(graph, new MemoryShelf()).get(entities));
    await encode(timed.subarray(0, 1)); // Compiles it.
    const started = performance.now();
    await encode(timed);
    const texts = candidates.length + (this.encodesQueries ? queries.anchors.length : 0);
    const busy = Math.min(ranks().count, Math.ceil(candidates.length / TEXTS_AT_ONCE));
    return ((TIME_MARGIN * (performance.now() - started)) / 1000) * (texts / busy / timed.length);
  }
}
