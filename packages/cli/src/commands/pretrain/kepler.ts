import { Option, type Command } from 'commander';
import { fraction, nonNegativeNumber, positiveInteger, positiveNumber } from '../../arguments';
import { poolOption } from '../encoder';
import { addMethod } from './method-command';

export function registerKepler(pretrain: Command): void {
  addMethod(pretrain, {
    method: 'kepler',
    description: "KEPLER: an entity's embedding is its encoded description",
    example: '--encoder sentence-transformers/all-MiniLM-L6-v2 --store graph --out runs/kepler --max-minutes 10',
    options: (command) =>
      command
        .option('--store <store>', 'the graph to train on (required)')
        .option('--corpus <file>', "masked-LM text, a document a line (default: the training entities' texts)")
        .option('--max-length <tokens>', 'the most tokens read together (default: 64)', positiveInteger)
        .option('--batch-tokens <n>', 'tokens in a step (default: up to 1,536)', positiveInteger)
        .option('--dropout <rate>', 'in the encoder (default: 0)', fraction)
        .addOption(new Option('--score <name>', 'TransE in L2 (the default) or L1').choices(['transe-l2', 'transe']))
        .addOption(poolOption())
        .option('--temperature <tau>', 'divides the scores before the softmax', positiveNumber)
        .option(
          '--mlm-share <share>',
          'masked-LM tokens as a share of --batch-tokens; 0 turns it off',
          nonNegativeNumber,
        )
        .option('--mlm-weight <weight>', 'the weight of the masked-LM loss', positiveNumber),
  });
}
