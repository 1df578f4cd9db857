import { Option, type Command } from 'commander';
import { DEFAULT_LONG_TAIL_PERCENTILE, KgError } from 'keplm/core';
import { corpusLongTail, longTail } from 'keplm/workflows';
import { positiveNumber, wholeNumber } from '../arguments';
import { interruptibleJob } from '../job';
import { print } from '../output';
import { withDeviceOptions } from '../training-options';
import { detectionOptions } from './long-tail-options';
import { showCorpusLongTail, showLongTail } from './query-views';

const ROWS_SHOWN = 50;

/** Gives `kg query long-tail` its flags and its action. */
export function registerLongTail(command: Command): void {
  const ofCorpus = [
    new Option('--encoder <encoder>', 'measures semantic importance: a hub name, a Hugging Face folder or a run'),
    new Option('--encoding <name>', 'of the corpus, such as gb18030 or utf-16le (default: utf-8)'),
    new Option('--common-words', 'also link everyday words, as WordNet and HowNet call for'),
    ...detectionOptions(),
  ];
  command
    .option('--max-neighbors <n>', 'those with at most this many', wholeNumber)
    .option(
      '--percentile <p>',
      `the least connected p% (default, with no bound: ${DEFAULT_LONG_TAIL_PERCENTILE})`,
      positiveNumber,
    )
    .option('--type <type>', 'only entities of this type')
    .option('--relation <relation>', 'only entities in a training triple of this relation')
    .option('--limit <n>', `most rows (default: ${ROWS_SHOWN}, or all with --json)`, wholeNumber)
    .addOption(
      new Option(
        '--corpus <path>',
        'instead, rank the rare entities of this text as DKPLM does, by the flags below',
      ).conflicts(['maxNeighbors', 'percentile', 'type', 'relation']),
    );
  for (const option of ofCorpus) command.addOption(option);
  withDeviceOptions(command).action(async (options) => {
    const shown = options.limit ?? ROWS_SHOWN;
    // For people, one row past those shown tells whether there are more.
    const limit = command.optsWithGlobals().json ? options.limit : shown + 1;
    if (options.corpus !== undefined) {
      const rows = await corpusLongTail({ ...options, limit, ...interruptibleJob() });
      return print(command, rows, () => showCorpusLongTail(rows, shown));
    }
    const stray = ofCorpus.find((option) => options[option.attributeName()] !== undefined);
    if (stray) throw new KgError('KG_USAGE', `${stray.long} is for the long tail of a corpus`, 'Give --corpus');
    print(command, await longTail({ ...options, limit }), (rows) => showLongTail(rows, shown));
  });
}
