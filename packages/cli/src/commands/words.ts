import type { Command } from 'commander';
import { findWords, type Discovery, type FindWordsOptions } from 'keplm/workflows';
import { nonNegativeNumber, positiveInteger, positiveNumber } from '../arguments';
import { interruptibleJob } from '../job';
import { print, table } from '../output';

const EXAMPLES = `
Examples:
  kg words novel.txt --max-words 20
  kg words news.txt --dictionary common.txt --out lexicon.txt`;

export const withDiscoveryOptions = (command: Command): Command =>
  command
    .option('--dictionary <file>', 'known words to leave out, one at the start of each line')
    .option('--min-count <n>', 'the fewest occurrences of a word (default: 5)', positiveInteger)
    .option('--longest-word <n>', 'in Chinese characters, or in words of a spaced script (default: 6)', positiveInteger)
    .option('--min-npmi <x>', 'the least normalised mutual information, up to 1 (default: any)', nonNegativeNumber)
    .option('--keep-share <share>', 'of the candidates, best first (default: 0.5)', positiveNumber)
    .option('--max-words <n>', 'the most to keep (default: 100,000)', positiveInteger)
    .option('--by-character', 'count letters, not words, in spaced scripts too');

function showWords({ units, candidates, words }: Discovery, out?: string): string {
  const counted = `${units.toLocaleString('en-US')} characters or words`;
  if (candidates === 0)
    return `No candidate in ${counted}. Lower --min-count, or give more text. Chinese must be written without spaces.`;
  const summary = `Kept ${words.length} of ${candidates} candidates, from ${counted}`;
  if (out !== undefined) return `${summary}, in ${out}.`;
  const rows = words.map(({ word, count, score, mutualInformation, leftEntropy, rightEntropy }) => [
    word,
    count,
    ...[score, mutualInformation, leftEntropy, rightEntropy].map((bits) => bits.toFixed(2).padStart(6)),
  ]);
  return `${table(['word', 'count', ' score', '    MI', '  left', ' right'], rows)}\n\n${summary}.`;
}

export function registerWords(program: Command): void {
  const command = program
    .command('words')
    .description("Discover a text's words and names, by mutual information and entropy")
    .argument('<corpus>', 'a file, a folder, or - for standard input')
    .option('--out <file>', 'write the words there, one a line')
    .option('--encoding <name>', 'of the input files, such as gb18030 or utf-16le (default: utf-8)');
  withDiscoveryOptions(command)
    .addHelpText('after', EXAMPLES)
    .action(async (corpus: string, flags: Omit<FindWordsOptions, 'corpus'>) =>
      print(command, await findWords({ ...flags, corpus, ...interruptibleJob() }), (found) =>
        showWords(found, flags.out),
      ),
    );
}
