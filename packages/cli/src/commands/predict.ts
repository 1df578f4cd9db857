import { Option, type Command } from 'commander';
import { KgError } from 'keplm/core';
import {
  nearestEntities,
  predictLinks,
  type LinkPrediction,
  type NearestEntities,
  type ScoredName,
} from 'keplm/workflows';
import { positiveInteger, repeated } from '../arguments';
import { terminalReporter } from '../job';
import { print, printable, table } from '../output';
import { withDeviceOptions } from '../training-options';
import { isTaskRun, predictTaskRun, withTaskPredictOptions } from './task-run';

function showCandidates(title: string, candidates: (ScoredName & { known?: boolean })[]): string {
  const rows = candidates.map(({ id, name, score, known }, at) => [at + 1, name, id, score, known ? 'known' : '']);
  return `${printable(title)}\n${rows.length > 0 ? table(['', 'name', 'id', 'score', ''], rows) : 'No candidate is left.'}`;
}

const showPredictions = (predictions: LinkPrediction[]): string =>
  predictions
    .map(({ query: { head, relation, tail }, candidates }) =>
      showCandidates(`(${[head, relation, tail].map((part) => part?.name ?? '?').join(', ')})`, candidates),
    )
    .join('\n\n');

const showNearest = (results: NearestEntities[]): string =>
  results.map(({ query, candidates }) => showCandidates(`Nearest to ${query.nearest.name}`, candidates)).join('\n\n');

export function registerPredict(program: Command): void {
  const parts = ['head', 'relation', 'tail'];
  const predict = program
    .command('predict')
    .description('Predict the missing part of a triple: give two of --head, --relation and --tail, by id or name')
    .argument('<run>', 'the run folder')
    .option('--head <entity>', 'the subject')
    .option('--relation <relation>', 'the predicate')
    .option('--tail <entity>', 'the object')
    .addOption(
      new Option('--queries <file>', 'a tab-separated triple on each line, with ? for the missing part').conflicts(
        parts,
      ),
    )
    .option('--encoding <name>', 'of that file (default: utf-8)')
    .addOption(
      new Option('--nearest <entity>', 'list the most similar entities instead; may be repeated')
        .argParser(repeated)
        .conflicts([...parts, 'queries']),
    )
    .option('--top <n>', 'candidates for each query (default: 10)', positiveInteger)
    .option('--include-known', 'also list answers that the graph already has')
    .option('--data <file>', 'for a run of kg finetune: the examples to label')
    .option('--store <store>', 'refuse unless this store holds the data that the run was trained on');
  withDeviceOptions(withTaskPredictOptions(predict))
    .addHelpText('after', '\nExample:\n  kg predict runs/complex --head Titan --relation orbits --top 5')
    .action(async (run: string, { head, relation, tail, queries, nearest, ...flags }, command: Command) => {
      if (await isTaskRun(run)) return predictTaskRun(run, command);
      const options = { ...flags, run, reporter: terminalReporter };
      if (nearest) return print(command, await nearestEntities({ ...options, entities: nearest }), showNearest);
      if (queries === undefined && [head, relation, tail].filter((part) => part !== undefined).length !== 2) {
        throw new KgError(
          'KG_USAGE',
          'There is no query',
          'Give two of --head, --relation and --tail, or --queries FILE',
        );
      }
      print(
        command,
        await predictLinks({ ...options, queries: queries ?? [{ head, relation, tail }] }),
        showPredictions,
      );
    });
}
