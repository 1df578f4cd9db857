import { Option, type Command } from 'commander';
import { fraction, positiveInteger } from '../../arguments';
import { addMethod } from './method-command';

export const taskOption = (description: string): Option =>
  new Option('--task <task>', description).choices(['link', 'classify', 'relation']);

export function registerKgBert(pretrain: Command): void {
  addMethod(pretrain, {
    method: 'kg-bert',
    description: 'KG-BERT: a classifier that reads a whole triple as one text',
    example: '--encoder sentence-transformers/all-MiniLM-L6-v2 --store graph --out runs/kg-bert --task classify',
    options: (command) =>
      command
        .option('--store <store>', 'the graph to train on (required)')
        .addOption(taskOption('rank entities (the default), judge triples, or name the relation of two entities'))
        .addOption(
          new Option('--text <kind>', 'what is read of an entity (default: description, where it has one)').choices([
            'description',
            'name',
          ]),
        )
        .option('--max-length <tokens>', 'the most tokens of a whole triple (default: 64)', positiveInteger)
        .option(
          '--negatives <n>',
          'corrupted triples for each fact (default: 5 for link, 1 for classify)',
          positiveInteger,
        )
        .option('--dropout <rate>', 'in the encoder and its output layer (default: 0)', fraction),
  });
}
