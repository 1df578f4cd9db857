import { KgError, type JobControl, type SourceLocation } from 'keplm/core';
import { likenessScorer } from 'keplm/embeddings';
import { predictEntities, predictRelations, topCandidates } from 'keplm/evaluation';
import { readLinkQueries, type LinkQuery } from 'keplm/ingest';
import { withLinkModel, type RunOptions } from './link-model';
import { located, namedAt, resolver, type Named } from './resolve-names';

const DEFAULT_TOP = 10;

export interface PredictOptions extends RunOptions, JobControl {
  /** Triples by id or name, each with one part left out; or the path of a file of them. */
  queries: LinkQuery[] | string;
  /** Of that file. */
  encoding?: string;
  top?: number;
  /** Lists answers that the graph already has, in any split. By default only new ones are listed. */
  includeKnown?: boolean;
}

export interface ScoredName extends Named {
  score: number;
}

export interface LinkPrediction {
  /** The two given parts, as they were understood. */
  query: Partial<Record<keyof LinkQuery, Named>>;
  candidates: (ScoredName & { known: boolean })[];
}

/** The most plausible heads, relations or tails for each query, in the queries' order. */
export async function predictLinks(options: PredictOptions): Promise<LinkPrediction[]> {
  const asked: (LinkQuery & { at?: SourceLocation })[] =
    typeof options.queries === 'string' ? await readLinkQueries(options.queries, options) : options.queries;
  if (
    asked.some(({ head, relation, tail }) => [head, relation, tail].filter((part) => part === undefined).length !== 1)
  ) {
    throw new KgError(
      'KG_USAGE',
      'A query needs exactly two of head, relation and tail',
      'Leave out the one to predict',
    );
  }
  return withLinkModel(options, async ({ graph, scorer }) => {
    const entityOf = resolver(
      graph.entities,
      'entity',
      asked.flatMap(({ head, tail }) => [head ?? [], tail ?? []].flat()),
    );
    const relationOf = resolver(
      graph.relations,
      'relation',
      asked.flatMap(({ relation }) => relation ?? []),
    );
    const indexOf = (typed: string | undefined, lookUp: (typed: string) => number): number =>
      typed === undefined ? -1 : lookUp(typed);
    const queries = asked.map(({ head, relation, tail, at }) =>
      located(at, () => ({
        head: indexOf(head, entityOf),
        relation: indexOf(relation, relationOf),
        tail: indexOf(tail, entityOf),
      })),
    );

    const settings = { ...options, top: options.top ?? DEFAULT_TOP };
    const forEntity = queries.filter(({ relation }) => relation >= 0);
    const anchors = Int32Array.from(forEntity, ({ head, tail }) => Math.max(head, tail));
    const relations = Int32Array.from(
      forEntity,
      ({ head, relation }) => relation + (head < 0 ? graph.relations.ids.length : 0),
    );
    const entityAnswers = (await predictEntities(scorer, graph, { anchors, relations }, settings)).values();
    const pairs = queries
      .filter(({ relation }) => relation < 0)
      .map(({ head, tail }): [number, number] => [head, tail]);
    const relationAnswers = (await predictRelations(scorer, graph, pairs, settings)).values();

    return queries.map((query) => {
      const [answers, vocabulary] =
        query.relation < 0 ? [relationAnswers, graph.relations] : [entityAnswers, graph.entities];
      const given = Object.entries(query).filter(([, index]) => index >= 0);
      return {
        query: Object.fromEntries(
          given.map(([part, index]) => [part, namedAt(part === 'relation' ? graph.relations : graph.entities, index)]),
        ),
        candidates: answers
          .next()
          .value!.map(({ index, score, known }) => ({ ...namedAt(vocabulary, index), score, known })),
      };
    });
  });
}

export interface NearestOptions extends RunOptions, JobControl {
  /** Ids or names. */
  entities: string[];
  top?: number;
}

export interface NearestEntities {
  query: { nearest: Named };
  candidates: ScoredName[];
}

/** The other entities whose vectors are most like each given one's. */
export function nearestEntities(options: NearestOptions): Promise<NearestEntities[]> {
  return withLinkModel(options, async ({ graph, device, model, entities }) => {
    const anchors = Int32Array.from(options.entities, resolver(graph.entities, 'entity', options.entities));
    const queries = { anchors, relations: new Int32Array(anchors.length) };
    const themselves = Array.from(anchors, (anchor) => Int32Array.of(anchor));
    const scorer = likenessScorer(device, model, entities);
    const best = await topCandidates(
      scorer,
      entities.shape[0],
      queries,
      themselves,
      options.top ?? DEFAULT_TOP,
      options,
    );
    return best.map((candidates, query) => ({
      query: { nearest: namedAt(graph.entities, anchors[query]) },
      candidates: candidates.map(({ index, score }) => ({ ...namedAt(graph.entities, index), score })),
    }));
  });
}
