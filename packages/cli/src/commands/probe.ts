import type { Command } from 'commander';
import { probeEncoder, type ProbeResult } from 'keplm/workflows';
import { positiveInteger, repeated, wholeNumber } from '../arguments';
import { interruptibleJob } from '../job';
import { print, table } from '../output';
import { withDeviceOptions } from '../training-options';
import { ENCODER_HELP } from './encoder';

function showProbe({ corpora, relations }: ProbeResult): string {
  const guesses = relations.flatMap(({ guesses = [] }) =>
    guesses.map(({ sentence, answer, token }) => [answer, token, sentence]),
  );
  const scores = [...relations, ...corpora.map((score) => ({ ...score, relation: 'mean' }))].map(
    ({ corpus, relation, facts, skipped, p1 }) => [corpus, relation, facts, skipped, p1],
  );
  const listed = guesses.length > 0 ? `${table(['answer', 'guess', 'sentence'], guesses)}\n\n` : '';
  return listed + table(['corpus', 'relation', 'facts', 'skipped', 'P@1'], scores);
}

export function registerProbe(program: Command): void {
  const command = program
    .command('probe')
    .description("Measure how many of LAMA's facts a masked LM can complete")
    .requiredOption('--encoder <encoder>', ENCODER_HELP)
    .requiredOption('--data <folder>', 'the LAMA folder, with relations.jsonl and TREx/')
    .option('--limit <n>', 'only the first facts of each relation', positiveInteger)
    .option('--guesses', 'also print each sentence with its guess')
    .option('--adapter <run>', 'a run of kg pretrain k-adapter; may be repeated', repeated)
    .option('--corpus <file>', 'text on which the layer that reads the adapters is first fitted')
    .option('--steps <n>', 'fit it for this many steps (default: two epochs)', wholeNumber)
    .option('--out <run>', 'keep the fitted layer in this folder, and continue from it next time');
  withDeviceOptions(command)
    .addHelpText('after', '\nExample:\n  kg probe --encoder bert-base-cased --data lama --limit 100')
    .action(async ({ adapter: adapters, ...options }) =>
      print(command, await probeEncoder({ ...options, adapters, ...interruptibleJob() }), showProbe),
    );
}
