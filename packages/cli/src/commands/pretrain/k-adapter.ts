import { Option, type Command } from 'commander';
import { nonNegativeNumber, positiveInteger, repeated, wholeNumber } from '../../arguments';
import { withLinkedOptions } from './linked-options';
import { addMethod } from './method-command';

/** Where this method differs from the others that take these flags. */
const OWN_HELP: Record<string, string> = {
  '--batch-tokens': 'tokens in a pass through the encoder (default: 2048)',
  '--dropout': 'in whatever is trained (default: 0.1)',
};

function withOptions(command: Command): Command {
  command.option(
    '--knowledge <kind>',
    'factual, linguistic, or a .js file of your own; repeat it for a control',
    repeated,
  );
  for (const option of withLinkedOptions(command).options)
    option.description = OWN_HELP[option.long!] ?? option.description;
  return command
    .addOption(
      new Option(
        '--control <name>',
        'instead: a random adapter, training the encoder itself, or the head alone',
      ).choices(['untrained', 'multi-task', 'linear']),
    )
    .option('--limit <n>', 'train on this many examples, chosen at random', positiveInteger)
    .option('--taps <list>', 'the layers whose outputs it reads, with 0 for the embeddings, such as 0,2,5', (text) =>
      text.split(',').map(wholeNumber),
    )
    .option('--adapter-width <n>', "of the adapter's layers (default: in proportion to the encoder)", positiveInteger)
    .option('--adapter-depth <n>', 'its layers at each tap (default: 2)', positiveInteger)
    .option('--cache-megabytes <n>', "memory for the frozen encoder's states (default: 2000)", nonNegativeNumber);
}

export function registerKAdapter(pretrain: Command): void {
  addMethod(pretrain, {
    method: 'k-adapter',
    description: 'K-Adapter: a small network that learns one kind of knowledge beside a frozen encoder',
    example:
      '--encoder sentence-transformers/all-MiniLM-L6-v2 --knowledge factual --corpus fewrel.json --out runs/factual',
    options: withOptions,
    show: ({ adapter }) => (adapter ? `The adapter is the file ${adapter}.` : ''),
  });
}
