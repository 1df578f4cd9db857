import { Random, range, type IndexedGraph, type JobControl, type LinkScorer } from 'keplm/core';
import { directedQueries, knownAnswers, rankAnswers, rankMetrics, sampleTriples } from 'keplm/evaluation';
import type { Validation } from 'keplm/trainer';
import { MemoryShelf } from './entity-vectors';
import type { BiEncoderScoring } from './scorer';

/** Validation on a larger graph ranks among a sample of this many entities. */
export const MOST_VALIDATION_CANDIDATES = 50_000;
const MOST_TRIPLES = 5000;
const TIMED_TEXTS = 256;
/** Of validation's time beyond encoding: ranking, and writing the model. */
const TIME_MARGIN = 1.15;

const endsOf = (triples: Int32Array): Int32Array => triples.filter((_, at) => at % 3 !== 1);

/** Ascending. Where training has none of the validation entities, they are ranked among themselves. */
function candidatesOf({ entities, triples: { train, valid } }: IndexedGraph, ranked: Int32Array): Int32Array {
  const count = entities.ids.length;
  const held = new Set(endsOf(valid));
  if (!train.some((entity, at) => at % 3 !== 1 && held.has(entity))) return Int32Array.from(held).sort();
  if (count <= MOST_VALIDATION_CANDIDATES) return range(count);
  const chosen = new Set(endsOf(ranked));
  for (const random = new Random(0); chosen.size < MOST_VALIDATION_CANDIDATES;) chosen.add(random.below(count));
  return Int32Array.from(chosen).sort();
}

/** Filtered ranking of the validation triples, with every candidate encoded afresh. */
export class TextValidation implements Validation {
  readonly metric = 'mrr';
  /** The vectors that the latest validation encoded. */
  shelf = new MemoryShelf();
  private readonly triples: Int32Array;
  private readonly candidates: Int32Array;

  /** `encodesQueries`: whether each query costs a text of its own. */
  constructor(
    private readonly scoring: BiEncoderScoring,
    private readonly graph: IndexedGraph,
    private readonly encodesQueries: boolean,
  ) {
    this.triples = sampleTriples(graph.triples.valid, MOST_TRIPLES, 0);
    this.candidates = candidatesOf(graph, this.triples);
  }

  async run(control: JobControl): Promise<Record<string, number>> {
    const { scoring, graph, candidates } = this;
    this.shelf = new MemoryShelf();
    const scorer = scoring.scorer(graph, scoring.entityVectors(graph, this.shelf, control));
    const placeOf = new Map(Array.from(candidates, (entity, place) => [entity, place]));
    const places = (entities: Int32Array): Int32Array =>
      entities.filter((entity) => placeOf.has(entity)).map((entity) => placeOf.get(entity)!);
    const queries = directedQueries(this.triples, graph.relations.ids.length);
    const known = knownAnswers(graph, queries).map(places);
    const among: LinkScorer = {
      score: (asked, chosen) =>
        scorer.score(
          asked,
          chosen.map((place) => candidates[place]),
        ),
    };
    const standings = await rankAnswers(
      among,
      candidates.length,
      { ...queries, answers: places(queries.answers) },
      known,
      control,
    );
    return { ...rankMetrics(standings), candidates: candidates.length };
  }

  async estimateSeconds(): Promise<number> {
    const { scoring, graph, candidates } = this;
    const timed = range(Math.min(TIMED_TEXTS, candidates.length)).map(
      (at, _, all) => candidates[Math.floor((at * candidates.length) / all.length)],
    );
    const encode = (entities: Int32Array): Promise<unknown> =>
      scoring.entityVectors(graph, new MemoryShelf()).get(entities);
    await encode(timed.subarray(0, 1)); // Compiles it.
    const started = performance.now();
    await encode(timed);
    const texts = candidates.length + (this.encodesQueries ? (2 * this.triples.length) / 3 : 0);
    return ((TIME_MARGIN * (performance.now() - started)) / 1000) * (texts / timed.length);
  }
}
