import { fingerprintGraph, KgError, type IndexedGraph } from 'keplm/core';
import {
  classifyTriples,
  evaluateLinks,
  type Classification,
  type LinkEvaluation,
  type LinkEvaluationOptions,
  type MemberWeights,
  type RankMetrics,
} from 'keplm/evaluation';
import { heldOutOf, type HeldOutOptions } from './held-out';
import { Predictor, type PredictorOptions } from './link-predictor';
import { openRankJournal } from './run-cache';

export const DEFAULT_TOP = 10;

export interface EvaluateOptions
  extends PredictorOptions, HeldOutOptions, Pick<LinkEvaluationOptions, 'sample' | 'seed' | 'dropUnseen'> {
  /** Under `rerank`: how many of each query's best candidates are ordered anew. */
  top?: number;
}

export interface EnsembleSummary {
  fittedOn: 'valid';
  /** Whether the ranked triples are the very ones that the weights were fitted on, which flatters the figures. */
  fittedOnRanked: boolean;
  fittedQueries: number;
  /** Each run alone, on the same queries. */
  members: (RankMetrics & Pick<LinkEvaluation, 'byNeighbors'> & { run: string; weights: MemberWeights })[];
}

export interface Evaluation extends Omit<LinkEvaluation, 'beforeReranking' | 'beside'> {
  run: string;
  /** The split's name, or the file's. */
  split: string;
  protocol: LinkEvaluation['protocol'] & {
    fingerprint: string;
    /** Present under `graphStore`. Shared entities are those whose ids the run's graph has too. */
    graph?: { store: string; fingerprint: string; sharedEntities: number };
  };
  /** Present where the graph has labelled negatives. */
  classification?: Classification;
  /** Present where runs were combined. Under `rerank`, it is of the runs that were re-ranked. */
  ensemble?: EnsembleSummary;
  /** Present where the figures are not of a full ranking, but of another run's top candidates in a new order. */
  reranked?: { run: string; top: number; before: RankMetrics };
}

function countShared(trained: IndexedGraph, other: IndexedGraph): number {
  const ids = new Set(other.entities.ids);
  let shared = 0;
  for (const id of trained.entities.ids) shared += +ids.has(id);
  return shared;
}

/** Ranks held-out links with a run's best model, or with several runs' together. */
export async function evaluateRun(options: EvaluateOptions): Promise<Evaluation> {
  const { graphStore, top = DEFAULT_TOP, sample, seed, dropUnseen, candidates, reporter, signal } = options;
  if (options.top !== undefined && options.rerank === undefined)
    throw new KgError(
      'KG_USAGE',
      '--top says how many candidates to re-rank',
      'Give --rerank RUN too, or leave it out',
    );
  if (!Number.isInteger(top) || top < 1)
    throw new KgError('KG_USAGE', `--top cannot be ${top}`, 'Give a whole number above 0');
  return Predictor.use(options, async (predictor) => {
    const { graph } = predictor;
    const [{ run, graph: trained, readsTriples }] = predictor.runs;
    const heldOut = await heldOutOf(graph, options);
    const [links, first] = [await predictor.links(), await predictor.firstStage()];
    const key = [
      ...predictor.cacheKey,
      heldOut.facts,
      JSON.stringify([options.data === undefined, sample, seed, dropUnseen, top]),
    ];
    const combined = first ?? links;
    const { beforeReranking, beside, ...result } = await evaluateLinks(links.scorer, graph, heldOut.facts, {
      sample,
      seed,
      dropUnseen,
      candidates,
      reporter,
      signal,
      beside: combined.ensemble?.members,
      rerank: first && { scorer: first.scorer, top },
      journal: readsTriples ? await openRankJournal(run, key, reporter) : undefined,
    });

    const fit = combined.ensemble;
    const ensemble: EnsembleSummary | undefined = fit && {
      fittedOn: 'valid',
      fittedOnRanked: heldOut.facts === graph.triples.valid,
      fittedQueries: fit.queries,
      members: combined.runs.map((member, at) => ({ run: member, ...beside![at], weights: fit.weights[at] })),
    };
    const classifies =
      !ensemble &&
      !first &&
      options.data === undefined &&
      heldOut.negatives.length > 0 &&
      graph.negatives.valid.length > 0;
    const other =
      graphStore === undefined
        ? undefined
        : { store: graphStore, fingerprint: fingerprintGraph(graph), sharedEntities: countShared(trained, graph) };
    return {
      run: predictor.name,
      split: heldOut.name,
      ...result,
      protocol: {
        ...result.protocol,
        fingerprint: run.manifest.fingerprint,
        ...(other && { graph: other, setting: other.sharedEntities === 0 ? 'inductive' : 'transductive' }),
      },
      ...(classifies && { classification: await classifyTriples(links.scorer, graph, heldOut, { reporter, signal }) }),
      ...(ensemble && { ensemble }),
      ...(first && { reranked: { run: first.runs.join(' + '), top, before: beforeReranking! } }),
    };
  });
}
