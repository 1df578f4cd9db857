import { fingerprintGraph, KgError, type JobControl, type Split } from 'keplm/core';
import {
  classifyTriples,
  evaluateLinks,
  type Classification,
  type LinkEvaluation,
  type LinkEvaluationOptions,
} from 'keplm/evaluation';
import { withLinkModel, type RunOptions } from './link-model';
import { loadGraph } from './open-store';

export interface EvaluateOptions
  extends RunOptions, JobControl, Pick<LinkEvaluationOptions, 'sample' | 'seed' | 'dropUnseen'> {
  /** `test` by default. */
  split?: Split;
  /** A file of triples to rank in place of a split. */
  data?: string;
  /** A store that must still hold the data that the run was trained on. */
  store?: string;
}

export interface Evaluation extends LinkEvaluation {
  run: string;
  /** The split's name, or the file's. */
  split: string;
  protocol: LinkEvaluation['protocol'] & { fingerprint: string };
  /** Present where the graph has labelled negatives. */
  classification?: Classification;
}

/** Ranks held-out links with a run's best model. */
export function evaluateRun(options: EvaluateOptions): Promise<Evaluation> {
  const { split = 'test', data, store } = options;
  return withLinkModel(options, async ({ run, graph, scorer }) => {
    if (store !== undefined) run.checkData(fingerprintGraph(await loadGraph({ store })));
    const triples = graph.triples[split];
    if (triples.length === 0) {
      throw new KgError(
        'KG_NOT_FOUND',
        `The run's graph has no ${split} triples`,
        'Give --split valid or --data FILE, or make splits with kg split and train again',
      );
    }
    const result = await evaluateLinks(scorer, graph, triples, options);
    const labelled =
      data === undefined && split !== 'train' && graph.negatives.valid.length > 0 && graph.negatives[split].length > 0;
    return {
      run: run.folder,
      split: data ?? split,
      ...result,
      protocol: { ...result.protocol, fingerprint: run.manifest.fingerprint },
      ...(labelled && { classification: await classifyTriples(scorer, graph, split) }),
    };
  });
}
