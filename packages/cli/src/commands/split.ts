import { Option, type Command } from 'commander';
import { SPLITS } from 'keplm/core';
import { splitGraph, type SplitResult } from 'keplm/workflows';
import { nonNegativeNumber, wholeNumber } from '../arguments';
import { interruptibleJob } from '../job';
import { print, table } from '../output';
import { storeCommand } from './query';

function showSplit({ triples, unseenEntities }: SplitResult): string {
  const rows = SPLITS.map((split) => [split, triples[split], split === 'train' ? undefined : unseenEntities[split]]);
  return table(['split', 'triples', 'unseen entities'], rows);
}

export function registerSplit(program: Command): void {
  const size = 'a share below 1, or a number of triples (default: 0.05, up to 10,000)';
  storeCommand(program, 'split', 'Hold out validation and test triples', 'kg split --store graph --test 0.1 --seed 1')
    .addOption(
      new Option('--mode <mode>', 'transductive holds out links, inductive whole entities')
        .choices(['transductive', 'inductive'])
        .default('transductive'),
    )
    .option('--valid <size>', size, nonNegativeNumber)
    .option('--test <size>', size, nonNegativeNumber)
    .option('--seed <n>', 'the same seed gives the same split', wholeNumber, 0)
    .option('--replace', 'pool the present splits and divide them anew')
    .action(async (options, command) =>
      print(command, await splitGraph({ ...options, ...interruptibleJob() }), showSplit),
    );
}
