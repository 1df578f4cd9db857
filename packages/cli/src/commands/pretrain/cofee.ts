import type { Command } from 'commander';
import { fraction, nonNegativeNumber, positiveInteger, repeated } from '../../arguments';
import { withLinkedOptions } from './linked-options';
import { addMethod } from './method-command';

export function registerCofee(pretrain: Command): void {
  addMethod(pretrain, {
    method: 'cofee',
    description: 'CoFEE: learn to find entities, then their types, then finer clusters, for tag --head mrc',
    example:
      '--encoder bert-base-cased --corpus wiki.xml --gazetteer PER=people.txt --gazetteer LOC=places.txt --out runs/cofee',
    options: (command) =>
      withLinkedOptions(command)
        .option(
          '--gazetteer <TYPE=FILE>',
          "a type's names, one a line; may be repeated (default: the entities' own types)",
          repeated,
        )
        .option('--max-types <n>', "the most of the entities' own types to learn (default: 6)", positiveInteger)
        .option('--query <TYPE=TEXT>', 'describes a type; may be repeated (default: its name)', repeated)
        .option(
          '--rounds <n>',
          'the most rounds of the second and third stage; 1 never self-picks (default: 5)',
          positiveInteger,
        )
        .option('--round-steps <n>', 'the fewest steps in a round (default: 100)', positiveInteger)
        .option(
          '--pick-threshold <p>',
          'self-picking takes starts and ends likelier than this (default: 0.1)',
          fraction,
        )
        .option('--clusters <n>', 'the fine types of the last stage (default: 23)', positiveInteger)
        .option('--cluster-weight <weight>', 'of the cluster loss (default: 0.001)', nonNegativeNumber),
  });
}
