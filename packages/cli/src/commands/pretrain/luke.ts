import type { Command } from 'commander';
import { positiveInteger } from '../../arguments';
import { withLinkedOptions } from './linked-options';
import { addMethod } from './method-command';

export function registerLuke(pretrain: Command): void {
  addMethod(pretrain, {
    method: 'luke',
    description: 'LUKE: give each mention an entity token, and predict hidden entities beside masked LM',
    example: '--encoder roberta-base --corpus text.txt --store graph --out runs/luke',
    options: (command) =>
      withLinkedOptions(command)
        .option('--max-entities <n>', 'the most mentioned entities that get a row (default: 500,000)', positiveInteger)
        .option('--negatives <n>', 'entities drawn for the sampled softmax (default: 2,048)', positiveInteger)
        .option('--freeze-encoder', "the paper's first stage: train only the entities' embeddings and head"),
  });
}
