import { KgError, type JobControl } from 'keplm/core';
import { likenessScorer } from 'keplm/embeddings';
import {
  predictEntities,
  predictRelations,
  topCandidates,
  type EntityPair,
  type Prediction,
  type PredictionOptions,
} from 'keplm/evaluation';
import { readLinkQueries } from 'keplm/ingest';
import { DEFAULT_TOP } from './evaluate-run';
import { withLinkModel, type RunOptions } from './link-model';
import { Predictor, type PredictorOptions } from './link-predictor';
import { namedAt, resolver, type Named } from './resolve-names';
import { indexParts, nameParts, type IndexedParts, type NamedParts, type TripleParts } from './triple-parts';

export interface PredictOptions extends Omit<PredictorOptions, 'candidates'> {
  /** Triples, each with one part left out; or the path of a file of them. */
  queries: TripleParts[] | string;
  /** Of that file. */
  encoding?: string;
  /** Candidates for each query. Under `rerank`, they are the other run's best. */
  top?: number;
  /** Lists answers that the graph already has, in any split. By default only new ones are listed. */
  includeKnown?: boolean;
}

export interface ScoredName extends Named {
  score: number;
}

export interface LinkPrediction {
  /** The two given parts, as they were understood. */
  query: NamedParts;
  candidates: (ScoredName & { known: boolean })[];
  /** Present where runs were combined: what each one's standardised scores count for in this query. */
  ensemble?: { run: string; weight: number }[];
  /** Present where the candidates are another run's best, in a new order. */
  reranked?: { run: string; top: number };
}

type Asked = ReturnType<typeof indexParts>;
type Answer = Omit<LinkPrediction, 'query' | 'candidates'> & { best: Prediction[] };

async function findEntities(
  predictor: Predictor,
  { described }: Asked,
  queries: IndexedParts[],
  settings: PredictionOptions,
): Promise<Answer[]> {
  if (queries.length === 0) return [];
  const { graph } = predictor;
  const anchors = Int32Array.from(queries, ({ head, tail }) => Math.max(head, tail));
  const relations = Int32Array.from(
    queries,
    ({ head, relation }) => relation + (head < 0 ? graph.relations.ids.length : 0),
  );
  const [links, first] = [await predictor.links(described), await predictor.firstStage(described)];
  const answers = await predictEntities(links.scorer, graph, { anchors, relations }, { ...settings, rerank: first });
  const { runs, ensemble } = first ?? links;
  return answers.map((best, query) => ({
    best,
    ...(ensemble && {
      ensemble: ensemble.weightsFor(anchors[query], relations[query]).map((weight, at) => ({ run: runs[at], weight })),
    }),
    ...(first && { reranked: { run: first.runs.join(' + '), top: settings.top } }),
  }));
}

async function findRelations(
  predictor: Predictor,
  { described, scored }: Asked,
  queries: IndexedParts[],
  settings: PredictionOptions,
): Promise<Answer[]> {
  if (queries.length === 0) return [];
  const pairs = queries.map(({ head, tail }): EntityPair => [head, tail]);
  return (await predictRelations(await predictor.relations(described), scored, pairs, settings)).map((best) => ({
    best,
  }));
}

/** The most plausible heads, relations or tails for each query, in the queries' order. */
export async function predictLinks(options: PredictOptions): Promise<LinkPrediction[]> {
  const { top = DEFAULT_TOP, includeKnown, reporter, signal } = options;
  const asked: TripleParts[] =
    typeof options.queries === 'string' ? await readLinkQueries(options.queries, options) : options.queries;
  if (
    asked.some(({ head, relation, tail }) => [head, relation, tail].filter((part) => part === undefined).length !== 1)
  )
    throw new KgError(
      'KG_USAGE',
      'A query needs exactly two of head, relation and tail',
      'Leave out the one to predict',
    );
  return Predictor.use(options, async (predictor) => {
    const indexed = indexParts(predictor.graph, asked);
    const { scored, parts } = indexed;
    const settings = { top, includeKnown, reporter, signal };
    const relations = (
      await findRelations(
        predictor,
        indexed,
        parts.filter(({ relation }) => relation < 0),
        settings,
      )
    ).values();
    const entities = (
      await findEntities(
        predictor,
        indexed,
        parts.filter(({ relation }) => relation >= 0),
        settings,
      )
    ).values();
    return parts.map((query) => {
      const [answers, vocabulary] = query.relation < 0 ? [relations, scored.relations] : [entities, scored.entities];
      const { best, ...labels } = answers.next().value!;
      return {
        query: nameParts(scored, query),
        candidates: best.map(({ index, score, known }) => ({ ...namedAt(vocabulary, index), score, known })),
        ...labels,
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
