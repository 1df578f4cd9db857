import type { Command } from 'commander';
import { nonNegativeNumber } from '../../arguments';
import { withLinkedOptions } from './linked-options';
import { addMethod } from './method-command';

export function registerKgplm(pretrain: Command): void {
  addMethod(pretrain, {
    method: 'kgplm',
    description: 'KgPLM: complete hidden mentions and detect replaced ones, with one set of weights',
    example: '--encoder bert-base-cased --corpus text.txt --store graph --scheme pipeline --out runs/kgplm',
    options: (command) =>
      withLinkedOptions(command)
        .option(
          '--scheme <name>',
          "false spans are other mentions (two-tower, the default), or the model's samples (pipeline)",
        )
        .option(
          '--detection-weight <weight>',
          "the weight of detection, where completion's is 1 (default: 1)",
          nonNegativeNumber,
        ),
  });
}
