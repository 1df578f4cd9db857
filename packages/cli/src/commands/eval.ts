import { Option, type Command } from 'commander';
import { SPLITS } from 'keplm/core';
import { evaluateRun, type Evaluation, type RankMetrics } from 'keplm/workflows';
import { positiveInteger, wholeNumber } from '../arguments';
import { terminalReporter } from '../job';
import { print, table, type Cell } from '../output';
import { withDeviceOptions } from '../training-options';
import { evalTaskRun, isTaskRun, withTaskEvalOptions } from './task-run';

const COLUMNS = { mrr: 'MRR', hits1: 'Hits@1', hits3: 'Hits@3', hits10: 'Hits@10', mr: 'MR', amri: 'AMRI' } as const;
const METRICS = Object.keys(COLUMNS) as (keyof typeof COLUMNS)[];

const row = (label: string, metrics: RankMetrics): Cell[] => [
  label,
  ...METRICS.map((name) => metrics[name]),
  metrics.queries,
];
const metricsTable = (title: string, rows: Cell[][]): string =>
  table([title, ...Object.values(COLUMNS), 'queries'], rows);

function showProtocol({ candidates, queries, protocol }: Evaluation): string {
  const { filter, tieGap, unseenTriples, unseenEntities, sampled, triples, fingerprint } = protocol;
  return [
    `Candidates: all ${candidates} entities, less the other answers in ${filter.join(', ')}.`,
    `Ties: mean rank (best and worst differ by ${+tieGap.toFixed(4)} on average).`,
    `Triples with an entity unseen in training: ${unseenTriples}, ${unseenEntities}.`,
    ...(sampled ? [`Sampled: ${queries / 2} of ${triples} triples.`] : []),
    `Data fingerprint: ${fingerprint}.`,
  ].join('\n');
}

function showEvaluation(result: Evaluation, byRelation: boolean): string {
  const { split, intervals, bySide, classification } = result;
  const bound = (label: string, end: number): Cell[] => [label, ...METRICS.map((name) => intervals[name][end])];
  const sections = [
    metricsTable('', [
      row(split, result),
      bound('  95% from', 0),
      bound('  95% to', 1),
      row('tails', bySide.tail),
      row('heads', bySide.head),
    ]),
    metricsTable(
      "answer's neighbours",
      result.byNeighbors.map((slice) => row(slice.neighbors, slice)),
    ),
    byRelation &&
      metricsTable(
        'relation',
        result.byRelation.map((slice) => row(slice.name, slice)),
      ),
    classification &&
      `Triple classification: accuracy ${classification.accuracy.toFixed(4)}, F1 ${classification.f1.toFixed(4)}.`,
    showProtocol(result),
  ];
  return sections.filter(Boolean).join('\n\n');
}

export function registerEval(program: Command): void {
  const evaluate = program
    .command('eval')
    .description('Rank held-out links with a trained run: filtered, both directions, all candidates')
    .argument('<run>', 'the run folder')
    .addOption(new Option('--split <split>', 'the triples to rank (default: test)').choices(SPLITS).conflicts('data'))
    .option('--data <file>', 'rank the triples of this file instead')
    .option('--store <store>', 'refuse unless this store holds the data that the run was trained on')
    .option('--sample <triples>', 'rank only this many triples, to save time', positiveInteger)
    .option('--seed <n>', 'chooses the sample (default: 0)', wholeNumber)
    .option('--drop-unseen', 'leave out triples with an entity that training never saw')
    .option('--by-relation', 'show each relation too (--json always has them)');
  withDeviceOptions(withTaskEvalOptions(evaluate))
    .addHelpText('after', '\nExample:\n  kg eval runs/complex --split valid')
    .action(async (run: string, { byRelation, ...options }, command: Command) => {
      if (await isTaskRun(run)) return evalTaskRun(run, command);
      const result = await evaluateRun({ ...options, run, reporter: terminalReporter });
      print(command, result, () => showEvaluation(result, Boolean(byRelation)));
    });
}
