import type { Command } from 'commander';
import { fraction, nonNegativeNumber, positiveInteger } from '../../arguments';
import { addMethod } from './method-command';

export function registerMlm(pretrain: Command): void {
  addMethod(pretrain, {
    method: 'mlm',
    description: 'Masked language modelling',
    example: '--encoder bert-base-uncased --corpus text.txt --out runs/mlm --whole-word',
    options: (command) =>
      command
        .option('--corpus <file>', 'the text, a document a line')
        .option('--store <store>', "without --corpus, train on the texts of this graph's training entities")
        .option('--valid <file>', 'held-out text (default: a seeded share of the training text)')
        .option('--max-length <tokens>', 'the most tokens read together (default: 128)', positiveInteger)
        .option('--batch-tokens <n>', 'tokens in a pass through the encoder (default: 1,024)', positiveInteger)
        .option('--dropout <rate>', "in the encoder (default: the encoder's own)", fraction)
        .option('--whole-word', 'hide all the tokens of a word together')
        .option('--weight-decay <rate>', "AdamW's (default: 0.01)", nonNegativeNumber)
        .option('--clip-norm <norm>', 'the largest gradient norm; 0 turns it off (default: 1)', nonNegativeNumber),
  });
}
