import { Option, type Command } from 'commander';
import { KgError, SPLITS } from 'keplm/core';
import { evaluateClassification, evaluateRelationPrediction, evaluateRun, taskOfRun } from 'keplm/workflows';
import { positiveInteger, wholeNumber } from '../arguments';
import { interruptibleJob } from '../job';
import { print } from '../output';
import { withDeviceOptions } from '../training-options';
import { showClassification, showEvaluation, showRelationRanking } from './eval-views';
import { dispatch, withRunOptions } from './link-runs';
import { taskOption } from './pretrain/kg-bert';
import { evalTaskRun, withTaskEvalOptions } from './task-run';

const EXAMPLES = `
Examples:
  kg eval runs/complex --split valid
  kg eval runs/complex runs/kepler
  kg eval runs/kg-bert --rerank runs/complex --top 20`;

const ONLY_FOR_LINKS = {
  rerank: '--rerank',
  top: '--top',
  candidates: '--candidates',
  dropUnseen: '--drop-unseen',
  byRelation: '--by-relation',
};

async function evaluate(runs: string[], command: Command): Promise<void> {
  const { task: asked, byRelation, ...flags } = command.opts();
  const task = asked ?? (flags.rerank || runs.length > 1 ? 'link' : await taskOfRun({ run: runs[0] }));
  const options = { ...flags, run: runs, ...interruptibleJob() };
  if (task === 'link')
    return print(command, await evaluateRun(options), (result) => showEvaluation(result, Boolean(byRelation)));
  const stray = Object.entries(ONLY_FOR_LINKS).find(([name]) => command.getOptionValue(name) !== undefined);
  if (stray) throw new KgError('KG_USAGE', `${stray[1]} is for ranking entities`, 'Leave it out, or give --task link');
  if (task === 'classify') print(command, await evaluateClassification(options), showClassification);
  else print(command, await evaluateRelationPrediction(options), showRelationRanking);
}

export function registerEval(program: Command): void {
  const command = program
    .command('eval')
    .description(
      'Measure a run on held-out data. Links are ranked filtered, in both directions, against all candidates',
    )
    .addOption(new Option('--split <split>', 'the triples to rank (default: test)').choices(SPLITS).conflicts('data'))
    .option('--data <file>', 'use the triples or examples of this file instead')
    .addOption(taskOption('rank entities, judge triples, or rank relations (default: what the run was trained for)'))
    .option('--sample <triples>', 'rank only this many triples, to save time', positiveInteger)
    .option('--seed <n>', 'chooses the sample (default: 0)', wholeNumber)
    .addOption(
      new Option(
        '--candidates <set>',
        "every entity, or the ranked split's (default: split if it is inductive)",
      ).choices(['all', 'split']),
    )
    .option('--drop-unseen', 'leave out triples with an entity that training never saw')
    .option('--by-relation', 'show each relation too (--json always has them)')
    .option('--top <k>', 'with --rerank: how many candidates to order anew (default: 10)', positiveInteger);
  withDeviceOptions(withRunOptions(command)).addHelpText('after', EXAMPLES);
  dispatch(command, { withTaskOptions: withTaskEvalOptions, forTask: evalTaskRun, forLinks: evaluate });
}
