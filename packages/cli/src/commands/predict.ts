import { Option, type Command } from 'commander';
import { KgError } from 'keplm/core';
import {
  judgeTriples,
  nearestEntities,
  predictLinks,
  type Judgement,
  type LinkPrediction,
  type NamedParts,
  type NearestEntities,
  type ScoredName,
} from 'keplm/workflows';
import { positiveInteger, repeated } from '../arguments';
import { terminalReporter } from '../job';
import { print, printable, table } from '../output';
import { withDeviceOptions } from '../training-options';
import { dispatch, withRunOptions } from './link-runs';
import { predictTaskRun, withTaskPredictOptions } from './task-run';

const EXAMPLES = `
Examples:
  kg predict runs/complex --head Titan --relation orbits --top 5
  kg predict runs/kepler --head-text "a small icy moon of Saturn" --relation orbits
  kg predict runs/kg-bert --head Titan --relation orbits --tail Saturn`;

const PARTS = ['head', 'headText', 'relation', 'tail', 'tailText'];

const namesOf = ({ head, relation, tail }: NamedParts): string[] =>
  [head, relation, tail].map((part) => part?.name ?? '?');

function showCandidates(title: string, candidates: (ScoredName & { known?: boolean })[]): string {
  const rows = candidates.map(({ id, name, score, known }, at) => [at + 1, name, id, score, known ? 'known' : '']);
  return `${printable(title)}\n${rows.length > 0 ? table(['', 'name', 'id', 'score', ''], rows) : 'No candidate is left.'}`;
}

function titleOf({ query, ensemble, reranked }: LinkPrediction): string {
  const weights = ensemble?.map(({ run, weight }) => `${weight.toFixed(2)} × ${run}`).join(' + ');
  const source = reranked
    ? `: the top ${reranked.top} of ${weights ?? reranked.run}, re-ranked`
    : weights && `, by ${weights}`;
  return `(${namesOf(query).join(', ')})${source ?? ''}`;
}

const showPredictions = (predictions: LinkPrediction[]): string =>
  predictions.map((prediction) => showCandidates(titleOf(prediction), prediction.candidates)).join('\n\n');

const showJudgements = (judgements: Judgement[]): string =>
  table(
    ['head', 'relation', 'tail', 'probability', ''],
    judgements.map(({ triple, probability, known }) => [...namesOf(triple), probability, known ? 'known' : '']),
  );

const showNearest = (results: NearestEntities[]): string =>
  results.map(({ query, candidates }) => showCandidates(`Nearest to ${query.nearest.name}`, candidates)).join('\n\n');

async function predict(runs: string[], command: Command): Promise<void> {
  const { head, headText, relation, tail, tailText, queries, data, nearest, ...flags } = command.opts();
  const options = { ...flags, run: runs, reporter: terminalReporter };
  if (nearest) {
    if (runs.length > 1) throw new KgError('KG_USAGE', '--nearest compares the vectors of one run', 'Give only one');
    return print(command, await nearestEntities({ ...options, run: runs[0], entities: nearest }), showNearest);
  }
  const query = {
    head: headText === undefined ? head : { text: headText },
    relation,
    tail: tailText === undefined ? tail : { text: tailText },
  };
  const given = Object.values(query).filter((part) => part !== undefined).length;
  if (data !== undefined || given === 3)
    return print(command, await judgeTriples({ ...options, triples: data ?? [query] }), showJudgements);
  if (queries === undefined && given !== 2)
    throw new KgError('KG_USAGE', 'There is no query', 'Give two of --head, --relation and --tail, or --queries FILE');
  print(command, await predictLinks({ ...options, queries: queries ?? [query] }), showPredictions);
}

export function registerPredict(program: Command): void {
  const command = program
    .command('predict')
    .description('Predict the missing part of a triple: give two of --head, --relation and --tail, by id or name')
    .option('--head <entity>', 'the subject')
    .option('--relation <relation>', 'the predicate')
    .option('--tail <entity>', 'the object')
    .addOption(new Option('--head-text <description>', 'a subject that need not be in the graph').conflicts('head'))
    .addOption(new Option('--tail-text <description>', 'such an object').conflicts('tail'))
    .addOption(
      new Option('--queries <file>', 'a tab-separated triple on each line, with ? for the missing part').conflicts(
        PARTS,
      ),
    )
    .addOption(
      new Option('--data <file>', 'whole triples for KG-BERT to judge, or examples for a run of kg finetune').conflicts(
        [...PARTS, 'queries'],
      ),
    )
    .option('--encoding <name>', 'of that file (default: utf-8)')
    .addOption(
      new Option('--nearest <entity>', 'list the most similar entities instead; may be repeated')
        .argParser(repeated)
        .conflicts([...PARTS, 'queries', 'data', 'rerank', 'store', 'graphStore', 'neighborHops']),
    )
    .option('--top <n>', 'candidates for each query (default: 10)', positiveInteger)
    .option('--include-known', 'also list answers that the graph already has');
  withDeviceOptions(withRunOptions(command)).addHelpText('after', EXAMPLES);
  dispatch(command, { withTaskOptions: withTaskPredictOptions, forTask: predictTaskRun, forLinks: predict });
}
