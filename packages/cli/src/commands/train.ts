import { Option, type Command } from 'commander';
import { trainEmbeddings, type TrainEmbeddingsOptions } from 'keplm/workflows';
import { fraction, nonNegativeNumber, positiveInteger, positiveNumber } from '../arguments';
import { print } from '../output';
import { showTraining, trainingOptions, withTrainingOptions } from '../training-options';

const negatives = (text: string): number | 'all' => (text.toLowerCase() === 'all' ? 'all' : positiveInteger(text));

export function registerTrain(program: Command): void {
  const train = program
    .command('train')
    .description("Train knowledge embeddings; settings not given follow from the graph's size")
    .argument('<model>', 'complex, distmult, simple, quate, transe (L1), transe-l2 or rotate')
    .option('--store <store>', 'the graph to train on (required)')
    .option('--preset <benchmark>', 'tuned settings for complex: umls, codex-s, codex-m, fb15k-237 or wn18rr')
    .option('--warm-start <run>', "start from an earlier run's vectors, on a graph that has grown")
    .option('--dim <n>', 'real numbers in an entity vector', positiveInteger)
    .option('--negatives <n|all>', 'negatives shared by a batch, or all for 1-vs-all', negatives)
    .option('--frequent-share <share>', 'the share of negatives drawn by frequency, not uniformly', fraction)
    .option('--group-size <n>', 'the most answers of one query that share a row of scores', positiveInteger)
    .addOption(new Option('--loss <name>', 'the ranking loss').choices(['cross-entropy', 'self-adversarial', 'margin']))
    .option('--margin <gamma>', 'of the margin and self-adversarial losses', nonNegativeNumber)
    .option('--temperature <alpha>', 'of the self-adversarial loss', nonNegativeNumber)
    .option('--n3 <weight>', 'the weight of the N3 penalty', nonNegativeNumber)
    .option('--dropout <rate>', 'on entity vectors', fraction)
    .option('--relation-dropout <rate>', 'on relation vectors', fraction)
    .option('--reciprocal', 'learn a separate inverse for each relation (the default)')
    .option('--no-reciprocal', 'answer head queries with the same relation vector')
    .option('--relation-weight <weight>', 'the weight of the relation prediction loss', nonNegativeNumber)
    .addOption(
      new Option('--optimizer <name>', 'row-adagrad needs the least memory').choices([
        'adagrad',
        'row-adagrad',
        'adam',
      ]),
    )
    .option('--init-scale <deviation>', 'the spread of the initial values', positiveNumber)
    .option('--partitions <n>', 'keep the entities on disk in this many parts, two of them in memory', positiveInteger)
    .option('--max-memory <GB>', 'use the fewest partitions with which each rank fits this', positiveNumber);
  withTrainingOptions(train)
    .addHelpText('after', '\nExample:\n  kg train complex --store graph --out runs/complex')
    .action(async (model: string, _, command: Command) => {
      const options = trainingOptions<TrainEmbeddingsOptions>(command, ['store']);
      print(command, await trainEmbeddings({ ...options, model }), showTraining);
    });
}
