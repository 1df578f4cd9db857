import type { Command } from 'commander';
import { fraction, nonNegativeNumber, positiveInteger, positiveNumber } from '../../arguments';
import { withCorpusOptions } from './linked-options';
import { addMethod } from './method-command';

export function registerSpe(pretrain: Command): void {
  addMethod(pretrain, {
    method: 'spe',
    description: 'SPE: train span and span-pair encoders on random spans of plain text, for kg finetune joint',
    example: '--encoder bert-base-cased --corpus text.txt --out runs/spe',
    options: (command) =>
      withCorpusOptions(command)
        .option('--token-weight <weight>', "of finishing a word's pieces (default: 0.5)", nonNegativeNumber)
        .option('--permutation-weight <weight>', 'of telling how a span was shuffled (default: 1)', nonNegativeNumber)
        .option(
          '--contrast-weight <weight>',
          'of matching two spans with their context (default: 0.3)',
          nonNegativeNumber,
        )
        .option(
          '--momentum <share>',
          'what a step leaves of the copy that makes keys (default: 1 - 10 / steps, from 0.9 to 0.999)',
          fraction,
        )
        .option(
          '--queue-size <n>',
          'negatives of each view (default: those of the last 0.1 / (1 - momentum) steps)',
          positiveInteger,
        )
        .option('--temperature <value>', 'divides the contrasted products (default: 0.2)', positiveNumber)
        .option('--raw-products', "contrast the vectors as they are, like the paper's code, and not at unit length"),
  });
}
