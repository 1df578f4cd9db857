import { type Command, Option } from 'commander';
import { SPLITS } from 'keplm/core';
import { type ExportOptions, exportTriples } from 'keplm/workflows';
import { interruptibleJob } from '../job';
import { print, printable } from '../output';
import { exportCommand } from './export';

const EXAMPLES = `
Examples:
  kg export triples --store graph --split test
  kg export triples --store graph --out graph.nt.gz`;

export function registerExportTriples(program: Command): void {
  exportCommand(program)
    .command('triples')
    .description('Write the triples of a store, in a form that imports back the same')
    .requiredOption('--store <folder>', 'the store')
    .addOption(new Option('--split <split>', 'only this split (default: all, held-out rows marked)').choices(SPLITS))
    .option('--format <name>', "jsonl, tsv, csv or ntriples (default: as --out's name shows, or jsonl)")
    .option('--out <file>', 'gzipped if it ends with .gz (default: standard output)')
    .option('--negatives', 'add the triples that are labelled false')
    .option('--raw', 'do not escape CSV or TSV fields that a spreadsheet would run as formulas')
    .addHelpText('after', EXAMPLES)
    .action(async ({ out, ...flags }: Omit<ExportOptions, 'out'> & { out?: string }, command: Command) => {
      if (out === undefined || out === '-') return void (await exportTriples({ ...flags, out: process.stdout }));
      const result = { ...(await exportTriples({ ...flags, out, ...interruptibleJob() })), file: out };
      print(command, result, ({ triples }) => `Wrote ${triples.toLocaleString('en-US')} triples to ${printable(out)}`);
    });
}
