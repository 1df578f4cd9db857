// What `kg eval` and `kg predict` share.
import type { Command } from 'commander';
import { KgError } from 'keplm/core';
import { positiveInteger, repeated } from '../arguments';
import { isTaskRun } from './task-run';

export const withRunOptions = (command: Command): Command =>
  command
    .argument(
      '<run...>',
      'the run folder; several on one graph are combined, by weights learned on its validation split',
    )
    .option('--rerank <run>', "with a KG-BERT run: score only this run's best candidates; may be repeated", repeated)
    .option(
      '--neighbor-hops <n>',
      "for text runs: favour candidates within n links of the query's entity",
      positiveInteger,
    )
    .option('--graph-store <store>', 'work on this other graph, whose entities a text run need not have seen')
    .option('--store <store>', 'refuse unless this store holds the data that the run was trained on');

/** The run, if `kg finetune` wrote it. */
export async function taskRunOf(runs: string[]): Promise<string | undefined> {
  for (const run of runs) {
    if (!(await isTaskRun(run))) continue;
    if (runs.length === 1) return run;
    throw new KgError(
      'KG_USAGE',
      `The run at ${run} is of kg finetune, and only link predictors combine`,
      'Give it alone',
    );
  }
  return undefined;
}
