import type { Command } from 'commander';
import { nonNegativeNumber } from '../../arguments';
import { withDiscoveryOptions } from '../words';
import { withLinkedOptions } from './linked-options';
import { addMethod } from './method-command';

/** The method reads no graph. */
const GRAPH_FLAGS = ['--store', '--common-words'];

export function registerEntityBert(pretrain: Command): void {
  addMethod(pretrain, {
    method: 'entity-bert',
    description: "Entity-BERT: discover a text's names, and blend their vectors into attention, beside masked LM",
    example: '--encoder bert-base-chinese --corpus novel.txt --out runs/entity-bert',
    options(command) {
      withDiscoveryOptions(withLinkedOptions(command))
        .option('--lexicon <file>', 'the names, one a line, in place of those that would be discovered')
        .option(
          '--entity-share <share>',
          "a name's share of its tokens' keys and values (default: 0.5)",
          nonNegativeNumber,
        );
      for (const option of command.options) if (GRAPH_FLAGS.includes(option.long!)) option.hideHelp();
      return command;
    },
    show: ({ names }) => `Its lexicon has ${names} names, which kg finetune uses.`,
  });
}
