import { Option, type Command } from 'commander';
import { fraction, nonNegativeNumber, positiveInteger, positiveNumber } from '../../arguments';
import { poolOption } from '../encoder';
import { addMethod } from './method-command';

const EXAMPLE = '--encoder sentence-transformers/all-MiniLM-L6-v2 --store graph --max-minutes 10 --out runs/';

type Defaults = Record<'maxLength' | 'mlmShare' | 'margin', string | number>;

const withSharedOptions = (command: Command, { maxLength, mlmShare, margin }: Defaults): Command =>
  command
    .option('--store <store>', 'the graph to train on (required)')
    .option('--corpus <file>', "masked-LM text, a document a line (default: the training entities' texts)")
    .option('--max-length <tokens>', `the most tokens of a text (default: ${maxLength})`, positiveInteger)
    .option(
      '--batch-tokens <n>',
      'the most tokens in a step (default: 1,536, or what --batch-size needs)',
      positiveInteger,
    )
    .option(
      '--pass-tokens <n>',
      'tokens encoded at once, which set the memory need (default: up to 4,096)',
      positiveInteger,
    )
    .option('--score <name>', 'any model of kg train (default: transe-l2)')
    .addOption(
      new Option('--sampling <name>', 'triples that share entities (the default), or each on its own').choices([
        'neighborhoods',
        'triples',
      ]),
    )
    .option('--self-negatives', "count a query's own anchor among its negatives")
    .option('--temperature <tau>', 'divides the scores before the softmax', positiveNumber)
    .option('--margin <gamma>', `taken off the answer's score (default: ${margin})`, nonNegativeNumber)
    .option('--dropout <rate>', 'in the encoder (default: 0)', fraction)
    .option(
      '--mlm-share <share>',
      `masked-LM tokens as a share of the graph's (default: ${mlmShare})`,
      nonNegativeNumber,
    )
    .option('--mlm-weight <weight>', 'the weight of the masked-LM loss', positiveNumber);

export function registerKepler(pretrain: Command): void {
  addMethod(pretrain, {
    method: 'kepler',
    description: "KEPLER: an entity's embedding is its encoded description",
    example: `${EXAMPLE}kepler`,
    options: (command) =>
      withSharedOptions(command, {
        maxLength: 64,
        mlmShare: 0.08,
        margin: '0; γ of the logistic loss, 4',
      })
        .addOption(
          new Option('--variant <name>', 'default: wiki with --corpus, else only-desc').choices([
            'wiki',
            'only-desc',
            'ke',
            'rel',
            'cond',
          ]),
        )
        .option('--paper', "the paper's model, loss and sampling in place of the defaults; slow")
        .addOption(
          new Option('--loss <name>', "over the step's entities (the default), or over corrupted triples").choices([
            'softmax',
            'logistic',
          ]),
        )
        .option(
          '--negatives <n>',
          'of the logistic loss: corrupted heads, and tails, for each triple (default: 1)',
          positiveInteger,
        )
        .addOption(poolOption()),
  });
}

export function registerContrastive(pretrain: Command): void {
  addMethod(pretrain, {
    method: 'contrastive',
    description: 'Link prediction from descriptions in the manner of SimKGC: the best text recipe',
    example: `${EXAMPLE}text`,
    options: (command) => withSharedOptions(command, { maxLength: 48, mlmShare: 0, margin: 0.02 }),
  });
}
