import { Option, type Command } from 'commander';
import { exportEmbeddings } from 'keplm/workflows';
import { print } from '../output';
import { exportCommand } from './export';

export function registerExportEmbeddings(program: Command): void {
  exportCommand(program)
    .command('embeddings')
    .description("Write a run's vectors with their names")
    .argument('<run>', 'the run folder')
    .requiredOption('--out <file>', 'the file to write; a binary one gets FILE.names.jsonl beside it')
    .addOption(
      new Option('--format <format>', "default: the one that the file's name shows").choices([
        'npy',
        'safetensors',
        'word2vec',
      ]),
    )
    .option('--relations', 'write the relation table in place of the entities')
    .addHelpText('after', '\nExample:\n  kg export embeddings runs/complex --out entities.npy')
    .action(async (run: string, options, command: Command) => {
      const result = await exportEmbeddings({ ...options, run });
      print(
        command,
        result,
        ({ vectors, dim, files }) => `Wrote ${vectors} vectors of ${dim} numbers to ${files.join(' and ')}.`,
      );
    });
}
