import {
  KgError,
  Random,
  range,
  silentReporter,
  type IndexedGraph,
  type IndexedTriples,
  type LinkScorer,
} from 'keplm/core';
import {
  directedQueries,
  includesSorted,
  knownAnswers,
  lowerBound,
  selectTriples,
  type AnsweredQueries,
} from './queries';
import { rankAnswers, type Standing } from './ranker';
import { rankShortlists, type ShortlistOptions } from './shortlists';
import { defaultTile, type ScoringOptions } from './tiles';
import { topCandidates } from './top-candidates';
import { isTripleScorer } from './triple-scorer';

/** Every entity of the graph, or only those of the split that is ranked. */
export type CandidateSet = 'all' | 'split';

export type RankingOptions = ScoringOptions & ShortlistOptions;

/** A quick scorer, and how many of its best candidates a slow one orders anew. */
export interface Reranking {
  scorer: LinkScorer;
  top: number;
}

function entitiesIn({ entities }: IndexedGraph, triples: IndexedTriples): Uint8Array {
  const occurs = new Uint8Array(entities.ids.length);
  for (let at = 0; at < triples.length; at += 3) occurs[triples[at]] = occurs[triples[at + 2]] = 1;
  return occurs;
}

/** Those of the triples that have both their entities in a training triple. */
export function withSeenEntities(graph: IndexedGraph, triples: IndexedTriples): IndexedTriples {
  const seen = entitiesIn(graph, graph.triples.train);
  return selectTriples(
    triples,
    range(triples.length / 3).filter((row) => seen[triples[3 * row]] && seen[triples[3 * row + 2]]),
  );
}

/** Both queries of each of some triples, the candidates that their answers meet, and the filter. */
export class Contest {
  private constructor(
    private readonly relationCount: number,
    readonly queries: AnsweredQueries,
    readonly candidateSet: CandidateSet,
    /** Ascending. */
    readonly candidates: Int32Array,
    /** For each query, the candidates that are true answers in any split, ascending. */
    readonly known: Int32Array[],
  ) {}

  /** `triples` are all or some of `heldOut`. */
  static of(graph: IndexedGraph, heldOut: IndexedTriples, triples: IndexedTriples, asked?: CandidateSet): Contest {
    const splits = Object.values(graph.triples);
    const set = asked ?? (splits.includes(heldOut) && withSeenEntities(graph, heldOut).length === 0 ? 'split' : 'all');
    const occurs = set === 'split' && entitiesIn(graph, heldOut);
    const narrow = (entities: Int32Array): Int32Array =>
      occurs ? entities.filter((entity) => occurs[entity]) : entities;
    const relationCount = graph.relations.ids.length;
    const queries = directedQueries(triples, relationCount);
    const known = knownAnswers(graph, queries, [...new Set([...splits, heldOut])]);
    return new Contest(relationCount, queries, set, narrow(range(graph.entities.ids.length)), known.map(narrow));
  }

  /** With the answers and a fixed sample of the other candidates. Its figures are higher, and serve only to pick a model. */
  amongAtMost(most: number): Contest {
    const { relationCount, queries, candidates, known } = this;
    if (candidates.length <= most) return this;
    const chosen = new Set(queries.answers);
    for (const random = new Random(0); chosen.size < most;) chosen.add(candidates[random.below(candidates.length)]);
    const narrowed = known.map((answers) => answers.filter((entity) => chosen.has(entity)));
    return new Contest(relationCount, queries, 'split', Int32Array.from(chosen).sort(), narrowed);
  }

  /** Visits a tile's worth of queries at a time. A text model asked about them again and again encodes them once. */
  async forEachPart(
    label: string,
    { reporter = silentReporter, signal, tile }: ScoringOptions,
    visit: (part: Contest, options: ScoringOptions) => Promise<void>,
  ): Promise<void> {
    const { queries, candidates, known } = this;
    const size = (tile ?? defaultTile(candidates.length)).queries;
    const progress = reporter.task(label, known.length);
    try {
      for (let from = 0; from < known.length; from += size) {
        const [anchors, relations, answers] = [queries.anchors, queries.relations, queries.answers].map((column) =>
          column.subarray(from, from + size),
        );
        const part = new Contest(
          this.relationCount,
          { anchors, relations, answers },
          this.candidateSet,
          candidates,
          known.slice(from, from + size),
        );
        await visit(part, { signal, tile });
        progress.update(from + anchors.length);
      }
    } finally {
      progress.finish();
    }
  }

  /** The standings under each of several scorers. */
  async rankEach(scorers: LinkScorer[], options: RankingOptions): Promise<Standing[][]> {
    if (scorers.length === 1) return [await this.rank(scorers[0], options)];
    for (const scorer of scorers) await scorer.prepare?.(this.candidates);
    const standings = scorers.map((): Standing[] => []);
    await this.forEachPart('Ranking', options, async (part, quiet) => {
      for (const [at, scorer] of scorers.entries()) standings[at].push(...(await part.rank(scorer, quiet)));
    });
    return standings;
  }

  async rank(scorer: LinkScorer, options: RankingOptions = {}): Promise<Standing[]> {
    const { queries, candidates, known } = this;
    if (!isTripleScorer(scorer)) {
      await scorer.prepare?.(candidates);
      const placed = { ...queries, answers: this.places(queries.answers) };
      return rankAnswers(this.byPlace(scorer), candidates.length, placed, known.map(this.places), options);
    }
    const standings = await rankShortlists(
      scorer,
      {
        queries,
        relationCount: this.relationCount,
        rivalsOf: (query) => candidates.filter((entity) => !includesSorted(known[query], entity)),
        countOf: (query) => candidates.length - known[query].length,
      },
      options,
    );
    return known.map((_, query) => standings.get(query)!);
  }

  /** For each query, the `size` wrong answers that the scorer likes best. */
  async leadingRivals(scorer: LinkScorer, size: number, options: ScoringOptions): Promise<Int32Array[]> {
    const { queries, candidates, known } = this;
    if (size === 0) return known.map(() => new Int32Array());
    const best = await topCandidates(
      this.byPlace(scorer),
      candidates.length,
      queries,
      known.map(this.places),
      size,
      options,
    );
    return best.map((leaders) => Int32Array.from(leaders, ({ index }) => candidates[index]));
  }

  /** `before` are the first scorer's standings. An answer outside its top, or tied across the edge, stays behind it. */
  async rerank(scorer: LinkScorer, first: Reranking, before: Standing[], options: RankingOptions): Promise<Standing[]> {
    if (!isTripleScorer(scorer))
      throw new KgError(
        'KG_USAGE',
        'Only a model that reads whole triples can re-rank',
        'Give a run of kg pretrain kg-bert',
      );
    const { top } = first;
    const rivals = await this.leadingRivals(first.scorer, top - 1, options);
    const chosen = range(before.length).filter((query) => before[query].above + before[query].tied < top);
    const { queries, relationCount } = this;
    const after = await rankShortlists(
      scorer,
      { queries, relationCount, chosen, rivalsOf: (query) => rivals[query] },
      options,
    );
    return before.map(({ above, tied, candidates }, query) => {
      const behind = { above: Math.max(above, top), tied: above + tied - Math.max(above, top) };
      return { ...(after.get(query) ?? behind), candidates };
    });
  }

  /** Where the entities are among the candidates. */
  private readonly places = (entities: Int32Array): Int32Array =>
    this.candidateSet === 'all' ? entities : entities.map((entity) => lowerBound(this.candidates, entity));

  private byPlace(scorer: LinkScorer): LinkScorer {
    if (this.candidateSet === 'all') return scorer;
    return {
      score: (queries, places) =>
        scorer.score(
          queries,
          places.map((place) => this.candidates[place]),
        ),
    };
  }
}
