import type { Command } from 'commander';
import { positiveInteger, positiveNumber, repeated } from '../../arguments';
import { withLinkedOptions } from './linked-options';
import { addMethod } from './method-command';

export function registerErica(pretrain: Command): void {
  addMethod(pretrain, {
    method: 'erica',
    description: "ERICA: pick a fact's tail, and draw pairs of one relation together, beside masked LM",
    example: '--encoder bert-base-uncased --corpus text.txt --store graph --out runs/erica',
    options: (command) =>
      withLinkedOptions(command, 2048, 256)
        .option(
          '--exclude <file>',
          "a later task's held-out documents, to keep out with their pairs; may be repeated",
          repeated,
        )
        .option('--temperature <t>', 'divides every cosine (default: 0.05)', positiveNumber)
        .option('--negatives <n>', 'the most pairs set against a positive (default: 64)', positiveInteger)
        .option('--min-entities <n>', 'skip windows with fewer (default: 2)', positiveInteger)
        .option('--max-entities <n>', 'skip windows with more', positiveInteger)
        .option('--min-facts <n>', 'skip windows with fewer (default: 1)', positiveInteger)
        .option('--max-facts <n>', 'skip windows with more', positiveInteger)
        .option('--shuffle-labels', 'a control: train on facts whose relations and tails are dealt out at random'),
  });
}
