import type { Command } from 'commander';
import { fraction, nonNegativeNumber, positiveInteger } from '../../arguments';

/** Adds the flags of every method that pretrains on documents. */
export const withCorpusOptions = (command: Command, usualBatchTokens = 1024, usualLength = 128): Command =>
  command
    .option('--corpus <path>', 'plain text, a document a line, or any annotated format (required)')
    .option('--valid <path>', 'a held-out corpus (default: a seeded share of the documents)')
    .option('--encoding <name>', 'of the input files, such as gb18030 or utf-16le (default: utf-8)')
    .option('--max-length <tokens>', `the most tokens read together (default: ${usualLength})`, positiveInteger)
    .option(
      '--batch-tokens <n>',
      `tokens in a pass through the encoder (default: ${usualBatchTokens})`,
      positiveInteger,
    )
    .option('--dropout <rate>', "in the encoder (default: the encoder's own)", fraction)
    .option('--weight-decay <rate>', "AdamW's (default: 0.01)", nonNegativeNumber)
    .option('--clip-norm <norm>', 'the largest gradient norm; 0 turns it off (default: 1)', nonNegativeNumber);

/** Those, and the flags that link the documents to a graph. */
export const withLinkedOptions: typeof withCorpusOptions = (...usual) =>
  withCorpusOptions(...usual)
    .option('--store <store>', 'the graph that the text is linked to')
    .option('--common-words', 'also link everyday words, as WordNet and HowNet call for');
