import { createHash } from 'node:crypto';
import { createReadStream, statSync } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { KgError, silentReporter } from 'keplm/core';
import type { Metrics } from 'keplm/trainer';
import { finetune, type FinetuneOptions, type FinetuneResult } from '../tasks/finetune';
import { splitJob } from '../training-job';
import { GRAPH_ARMS, pinGraphs, splitArms, type Arm, type ArmOptions } from './arms';
import { Ledger, type FinishedRun } from './ledger';
import { estimate, estimateDifference, meanOf, type Estimate, type Outcome } from './statistics';
import { encoderVerdict, findingOf, graphVerdict, type Difference } from './verdict';

export interface CompareOptions extends Omit<FinetuneOptions, 'encoder' | 'backbone' | 'jackknife'>, ArmOptions {
  /** How many runs each arm gets, with seeds counted up from `seed`. Default 5. */
  seeds?: number;
}

export interface ArmResult extends Estimate {
  name: string;
  /** For each seed. */
  scores: number[];
  /** The means of all the task's metrics. */
  metrics: Metrics;
  /** For K-BERT: the share of the scored examples that received knowledge. */
  knowledgeShare?: number;
}

export interface Comparison {
  task: string;
  metric: string;
  /** What was scored: the test examples if there are any, and otherwise those that also picked each model. */
  split: 'test' | 'valid';
  examples: number;
  seeds: number[];
  arms: ArmResult[];
  differences: Difference[];
  verdict: string;
}

const USUAL_SEEDS = 5;

async function hashOf(path: string | undefined): Promise<string | undefined> {
  if (path === undefined) return undefined;
  if (!statSync(path, { throwIfNoEntry: false })?.isFile())
    throw new KgError('KG_NOT_FOUND', `There is no file ${path}`, 'Give one that every run can read anew');
  const hash = createHash('sha256');
  await pipeline(createReadStream(path), hash);
  return hash.digest('hex').slice(0, 16);
}

function finishedRun(arm: Arm, seed: number, result: FinetuneResult): FinishedRun {
  const { metric, counts, trainSeconds, test, validation, jackknife = [] } = result;
  return { arm, seed, metric, metrics: test ?? validation, jackknife, counts, trainSeconds };
}

const scoredOf = ({ counts }: FinishedRun): FinishedRun['counts']['valid'] => counts.test ?? counts.valid;
const outcomesOf = (runs: FinishedRun[]): Outcome[] =>
  runs.map(({ metric, metrics, jackknife }) => ({ score: metrics[metric], jackknife }));

function armResult(runs: FinishedRun[]): ArmResult {
  const [first] = runs;
  const outcomes = outcomesOf(runs);
  const means = Object.keys(first.metrics).map((name) => [name, meanOf(runs.map(({ metrics }) => metrics[name]))]);
  return {
    name: first.arm.name,
    ...estimate(outcomes),
    scores: outcomes.map(({ score }) => score),
    metrics: Object.fromEntries(means),
    knowledgeShare: scoredOf(first).knowledgeShare,
  };
}

/** `byArm` holds each arm's runs, in the order of the seeds. */
function summarize(task: string, byArm: Map<string, FinishedRun[]>, ofGraph: boolean): Comparison {
  const [[baseline, runs], ...others] = byArm;
  const pairs = others.map(([name]) => [name, baseline]);
  if (ofGraph) pairs.push([GRAPH_ARMS.graph, GRAPH_ARMS.shuffled]);
  const differences = pairs.map(([arm, against]): Difference => {
    const difference = estimateDifference(outcomesOf(byArm.get(arm)!), outcomesOf(byArm.get(against)!));
    return { arm, against, ...difference, finding: findingOf(difference) };
  });
  const { metric, counts } = runs[0];
  return {
    task,
    metric,
    split: counts.test ? 'test' : 'valid',
    examples: scoredOf(runs[0]).examples,
    seeds: runs.map(({ seed }) => seed),
    arms: Array.from(byArm.values(), armResult),
    differences,
    verdict: ofGraph
      ? graphVerdict(differences, scoredOf(byArm.get(GRAPH_ARMS.graph)![0]).knowledgeShare)
      : encoderVerdict(differences, metric),
  };
}

/** Fine-tunes each arm with each seed, on the same examples, and says which differences are more than chance. */
export async function compare(options: CompareOptions): Promise<Comparison> {
  const [asked, rest] = splitArms(options);
  const [job, { seeds = USUAL_SEEDS, seed: firstSeed = 0, ...shared }] = splitJob(rest);
  const { reporter = silentReporter } = job;
  if (!Number.isInteger(seeds) || seeds < 2)
    throw new KgError('KG_USAGE', `--seeds cannot be ${seeds}`, 'Give 2 or more, since one run shows no spread');
  const [train, valid, test] = await Promise.all([shared.train, shared.valid, shared.test].map(hashOf));
  const arms = await pinGraphs(asked, job);
  const ledger = await Ledger.open(job, { ...shared, train, valid, test }, arms);

  const byArm = new Map(arms.map(({ name }): [string, FinishedRun[]] => [name, []]));
  const plan = Array.from({ length: seeds }, (_, at) => arms.map((arm) => ({ arm, seed: firstSeed + at }))).flat();
  let left = plan.filter(({ arm, seed }) => !ledger.find(arm, seed)).length;
  const [started, toRun] = [performance.now(), left];
  for (const [at, { arm, seed }] of plan.entries()) {
    if (!ledger.find(arm, seed)) {
      const { name, encoder, backbone, lr = shared.lr, headRate = shared.headRate } = arm;
      const model = { encoder, backbone, lr, headRate };
      const minutes = Math.ceil((((performance.now() - started) / 60_000) * left) / (toRun - left));
      const timeLeft = left < toRun ? `; about ${minutes} min left` : '';
      reporter.message(`Run ${at + 1} of ${plan.length}: ${name}, seed ${seed}${timeLeft}.`);
      const target = { out: ledger.folderOf(arm, seed), resume: true, overwrite: false };
      const result = await finetune({ ...job, ...shared, ...model, ...target, seed, jackknife: true });
      await ledger.add(finishedRun(arm, seed, result));
      left--;
    }
    await ledger.dropWeights(arm, seed);
    byArm.get(arm.name)!.push(ledger.find(arm, seed)!);
  }
  return summarize(shared.task, byArm, options.store !== undefined);
}
