import type { Command } from 'commander';
import { writeReport, type ReportOptions } from 'keplm/workflows';
import { positiveInteger, positiveNumber } from '../arguments';
import { interruptibleJob } from '../job';
import { print, printable } from '../output';
import { withDeviceOptions } from '../training-options';

const EXAMPLES = `
Examples:
  kg report graph --out graph.html
  kg report graph runs/complex runs/kepler --out report.html`;

export function registerReport(program: Command): void {
  const command = program
    .command('report')
    .description('Draw stores and runs on one self-contained HTML page')
    .argument('<path...>', 'a store, by its folder or Neo4j address, or a run folder')
    .requiredOption('--out <file>', 'the page to write, ending in .html')
    .option(
      '--sample <triples>',
      'the held-out triples that each run ranks (default: as many as is quick)',
      positiveInteger,
    )
    .option(
      '--max-minutes <minutes>',
      "for one run's map and ranking (default: 2, or no limit with --sample)",
      positiveNumber,
    );
  withDeviceOptions(command)
    .addHelpText('after', EXAMPLES)
    .action(async (paths: string[], flags: Omit<ReportOptions, 'paths'>) =>
      print(
        command,
        await writeReport({ ...flags, paths, ...interruptibleJob() }),
        ({ out }) => `Wrote ${printable(out)}. Open it in a browser.`,
      ),
    );
}
