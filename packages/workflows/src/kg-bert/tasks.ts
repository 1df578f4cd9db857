// Triple classification and relation prediction, for which KG-BERT can be trained, and on which any run can be measured.
import { KgError } from 'keplm/core';
import type { KgBertTask } from 'keplm/description-encoders';
import {
  classifyTriples,
  corruptTriples,
  evaluateRelations,
  occursIn,
  sampleTriples,
  scoreTriples,
  type Classification,
  type RankMetrics,
} from 'keplm/evaluation';
import { Run } from 'keplm/trainer';
import { heldOutOf, readTriples, type HeldOutOptions } from '../held-out';
import { taskOf } from '../link-model';
import { Predictor, type PredictorOptions } from '../link-predictor';
import { indexParts, nameParts, type NamedParts, type TripleParts } from '../triple-parts';

type OneRun = Omit<PredictorOptions, 'rerank' | 'candidates'>;

export interface TripleTaskOptions extends OneRun, HeldOutOptions {
  /** Only this many facts, and as many negatives, chosen by `seed`. */
  sample?: number;
  seed?: number;
}

interface Measured<Task extends KgBertTask> {
  run: string;
  task: Task;
  /** The split's name, or the file's. */
  split: string;
}

export interface ClassificationEvaluation extends Measured<'classify'>, Classification {
  protocol: {
    /** Sampled: there were no labelled ones, so each fact had its head or its tail replaced. */
    negatives: 'labelled' | 'sampled';
    threshold: 'even odds' | 'by relation, from valid';
    fingerprint: string;
  };
}

export interface RelationEvaluation extends Measured<'relation'>, RankMetrics {
  candidates: number;
  protocol: { ties: 'mean rank'; fingerprint: string };
}

/** What a run was trained for. It is `link` for all but KG-BERT's other two tasks. */
export const taskOfRun = async ({ run }: { run: string }): Promise<KgBertTask> => taskOf(await Run.open(run));

/** Tells held-out facts from false triples. */
export function evaluateClassification(options: TripleTaskOptions): Promise<ClassificationEvaluation> {
  const { sample = Infinity, seed = 0, reporter, signal } = options;
  return Predictor.use(options, async (predictor) => {
    const { graph } = predictor;
    const { run } = predictor.single('classify triples');
    const heldOut = await heldOutOf(graph, options);
    const isLabelled = heldOut.negatives.length > 0;
    const [facts, negatives] = [
      heldOut.facts,
      isLabelled ? heldOut.negatives : corruptTriples(graph, heldOut.facts),
    ].map((triples) => sampleTriples(triples, sample, seed));
    const threshold = taskOf(run) === 'classify' ? 0 : undefined;
    if (threshold === undefined && graph.triples.valid.length === 0)
      throw new KgError(
        'KG_NOT_FOUND',
        'The graph has no validation triples to choose thresholds on',
        'Make splits with kg split',
      );
    const { scorer } = await predictor.links();
    return {
      run: run.folder,
      task: 'classify',
      split: heldOut.name,
      ...(await classifyTriples(scorer, graph, { facts, negatives }, { threshold, reporter, signal })),
      protocol: {
        negatives: isLabelled ? 'labelled' : 'sampled',
        threshold: threshold === undefined ? 'by relation, from valid' : 'even odds',
        fingerprint: run.manifest.fingerprint,
      },
    };
  });
}

/** Ranks the relation of each held-out triple, given its two entities. */
export function evaluateRelationPrediction(options: TripleTaskOptions): Promise<RelationEvaluation> {
  const { sample = Infinity, seed = 0, reporter, signal } = options;
  return Predictor.use(options, async (predictor) => {
    const { graph } = predictor;
    const { name, facts } = await heldOutOf(graph, options);
    const scorer = await predictor.relations();
    return {
      run: predictor.name,
      task: 'relation',
      split: name,
      ...(await evaluateRelations(scorer, graph, sampleTriples(facts, sample, seed), { reporter, signal })),
      candidates: graph.relations.ids.length,
      protocol: { ties: 'mean rank', fingerprint: predictor.runs[0].run.manifest.fingerprint },
    };
  });
}

export interface JudgeOptions extends OneRun {
  /** Whole triples, or the path of a file of them. */
  triples: Required<TripleParts>[] | string;
  /** Of that file. */
  encoding?: string;
}

export interface Judgement {
  triple: NamedParts;
  /** The log-odds that it is true, among triples as often false as in training. */
  score: number;
  probability: number;
  /** Whether a split of the graph holds it. */
  known: boolean;
}

/** How likely each triple is to be true, by a KG-BERT run. */
export async function judgeTriples(options: JudgeOptions): Promise<Judgement[]> {
  const file = typeof options.triples === 'string' ? options.triples : undefined;
  const asked =
    typeof options.triples === 'string'
      ? (await readTriples(options.triples, options)).map((triple) => ({ ...triple, at: { file: file! } }))
      : options.triples;
  if (asked.some(({ head, relation, tail }) => [head, relation, tail].some((part) => part === undefined)))
    throw new KgError('KG_USAGE', 'A triple to judge needs its head, relation and tail', 'Give all three');
  return Predictor.use(options, async (predictor) => {
    const { run, readsTriples } = predictor.single('judge triples');
    if (!readsTriples) {
      const problem = `The run at ${run.folder} orders candidates, and only KG-BERT judges a whole triple`;
      throw new KgError('KG_USAGE', problem, 'Give two of --head, --relation and --tail');
    }
    const { described, scored, parts } = indexParts(predictor.graph, asked);
    const triples = Int32Array.from(parts.flatMap(({ head, relation, tail }) => [head, relation, tail]));
    const scores = await scoreTriples(
      (await predictor.links(described)).scorer,
      triples,
      scored.relations.ids.length,
      options,
    );
    const inSplits = Object.values(scored.triples).map((split) => occursIn(scored, triples, split));
    return parts.map((triple, row) => ({
      triple: nameParts(scored, triple),
      score: scores[row],
      probability: 1 / (1 + Math.exp(-scores[row])),
      known: inSplits.some((occurs) => occurs[row]),
    }));
  });
}
