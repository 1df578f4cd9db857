import type { Command } from 'commander';
import { extractFacts, type ExtractOptions, type ExtractResult } from 'keplm/workflows';
import { nonNegativeNumber, positiveInteger } from '../arguments';
import { interruptibleJob } from '../job';
import { print, table } from '../output';
import { withDeviceOptions } from '../training-options';
import { ENCODER_HELP } from './encoder';

const EXAMPLES = `
Examples:
  kg extract news.txt --encoder bert-base-cased --out facts.jsonl
  kg extract news.txt --encoder bert-base-cased --store graph --out facts.jsonl && kg import facts.jsonl --store open`;

function whyNone({ sentences, candidates, minPairs }: ExtractResult): string {
  if (sentences === 0) return 'No sentence has a word between two names or noun phrases.';
  if (candidates === 0) return 'No path of adjacent words reached the threshold. Lower --threshold, or raise --beam.';
  return `No phrase joins ${minPairs} different pairs. Lower --min-pairs.`;
}

function showExtraction(result: ExtractResult): string {
  const columns = ['documents', 'sentences', 'candidates', 'facts', 'mapped', 'partial', 'unmapped'] as const;
  const counts = table([...columns], [columns.map((column) => result[column])]);
  return result.facts > 0 ? counts : `${counts}\n${whyNone(result)}`;
}

export function registerExtract(program: Command): void {
  const command = program
    .command('extract')
    .description("MaMa: find candidate facts in text by an encoder's attention, and map them to a graph")
    .argument('<corpus>', 'plain text or any annotated format: a file, a folder, or - for standard input')
    .requiredOption('--encoder <encoder>', ENCODER_HELP)
    .requiredOption('--out <file>', 'the facts as JSON Lines for kg import, gzipped if it ends with .gz')
    .option('--store <store>', 'the graph to map to (default: every fact stays unmapped)')
    .option('--beam <n>', 'paths kept in each round of the search (default: 6)', positiveInteger)
    .option('--threshold <degree>', 'the least matching degree (default: 0.005)', nonNegativeNumber)
    .option(
      '--min-pairs <n>',
      'distinct pairs that a phrase must join (default: 1 for each 1,000 sentences, up to 10)',
      positiveInteger,
    )
    .option('--per-step', "divide a path's degree by its steps")
    .option('--transpose', 'weigh a step by attention to the next word, not from it')
    .option('--save-phrases <file>', 'also write which phrase maps to which relation')
    .option('--phrases <file>', 'map by such a table, and learn none')
    .option('--common-words', 'also link everyday words, as WordNet and HowNet call for')
    .option('--max-length <tokens>', 'a longer sentence is read in parts (default: 256)', positiveInteger)
    .option('--format <name>', 'text, marked, json, conllu, wikipedia-xml or wikiextractor (default: recognised)')
    .option('--encoding <name>', 'such as gb18030 or utf-16le (default: utf-8)');
  withDeviceOptions(command)
    .addHelpText('after', EXAMPLES)
    .action(async (corpus: string, flags: Omit<ExtractOptions, 'corpus'>) =>
      print(command, await extractFacts({ ...flags, corpus, ...interruptibleJob() }), showExtraction),
    );
}
