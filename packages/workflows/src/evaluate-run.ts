import {
  fingerprintGraph,
  InputError,
  KgError,
  unpackTriples,
  type IndexedGraph,
  type IndexedTriples,
  type Triple,
  type JobControl,
  type Split,
} from 'keplm/core';
import {
  classifyTriples,
  evaluateLinks,
  type Classification,
  type LinkEvaluation,
  type LinkEvaluationOptions,
} from 'keplm/evaluation';
import { readGraph } from 'keplm/ingest';
import { withLinkModel, type RunOptions } from './link-model';
import { loadGraph } from './open-store';
import { located, resolver } from './resolve-names';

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

/** The distinct facts of a file in any format that `kg import` reads, by the run's ids or names. */
async function readHeldOut(
  file: string,
  graph: IndexedGraph,
  { reporter, signal }: JobControl,
): Promise<IndexedTriples> {
  const triples: Triple[] = [];
  for await (const batch of readGraph([file], { reporter, signal })) {
    if (batch.kind === 'triples' && batch.role === 'fact')
      for (const triple of unpackTriples(batch)) triples.push(triple);
  }
  if (triples.length === 0)
    throw new InputError({ file }, 'it holds no triples', 'Give a file of head, relation and tail');
  const entityOf = resolver(
    graph.entities,
    'entity',
    triples.flatMap(({ head, tail }) => [head, tail]),
  );
  const relationOf = resolver(
    graph.relations,
    'relation',
    triples.map(({ relation }) => relation),
  );
  const rows = located({ file }, () =>
    triples.map(({ head, relation, tail }) => [entityOf(head), relationOf(relation), entityOf(tail)]),
  );
  return Int32Array.from([...new Map(rows.map((row) => [row.join(), row])).values()].flat());
}

/** Ranks held-out links with a run's best model. */
export function evaluateRun(options: EvaluateOptions): Promise<Evaluation> {
  const { split = 'test', data, store } = options;
  return withLinkModel(options, async ({ run, graph, scorer }) => {
    if (store !== undefined) run.checkData(fingerprintGraph(await loadGraph({ store })));
    const triples = data === undefined ? graph.triples[split] : await readHeldOut(data, graph, options);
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
