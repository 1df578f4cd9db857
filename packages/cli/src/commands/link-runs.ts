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
    .option('--store <store>', "refuse unless this store holds the run's data; for a K-BERT run, another graph");

type Action<Runs> = (runs: Runs, command: Command) => Promise<void>;

/** Adds the flags of `kg finetune`'s runs, and sends such a run to `forTask` and any other to `forLinks`. */
export function dispatch(
  command: Command,
  {
    withTaskOptions,
    forTask,
    forLinks,
  }: { withTaskOptions(command: Command): Command; forTask: Action<string>; forLinks: Action<string[]> },
): Command {
  const ownFlags = command.options.length;
  const taskFlags = withTaskOptions(command)
    .options.slice(ownFlags)
    .filter((flag) => flag.name() !== 'encoding');
  return command.action(async (runs: string[]) => {
    for (const run of runs) {
      if (!(await isTaskRun(run))) continue;
      if (runs.length === 1) return forTask(run, command);
      throw new KgError(
        'KG_USAGE',
        `The run at ${run} is of kg finetune, and only link predictors combine`,
        'Give it alone',
      );
    }
    const stray = taskFlags.find((flag) => command.getOptionValueSource(flag.attributeName()) === 'cli');
    if (stray) throw new KgError('KG_USAGE', `${stray.long} applies only to a run of kg finetune`, 'Leave it out');
    return forLinks(runs, command);
  });
}
