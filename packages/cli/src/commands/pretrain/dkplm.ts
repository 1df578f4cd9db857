import type { Command } from 'commander';
import { writeDkplmFiles } from 'keplm/workflows';
import { nonNegativeNumber, positiveInteger, wholeNumber } from '../../arguments';
import { interruptibleJob } from '../../job';
import { print } from '../../output';
import { withDeviceOptions } from '../../training-options';
import { ENCODER_HELP } from '../encoder';
import { detectionOptions } from '../long-tail-options';
import { withLinkedOptions } from './linked-options';
import { addMethod } from './method-command';

const withDetectionOptions = (command: Command): Command =>
  detectionOptions().reduce((own, option) => own.addOption(option), command);

function registerFiles(pretrain: Command): void {
  const command = pretrain
    .command('dkplm-files')
    .description("Write EasyNLP's corpus and vector files for DKPLM, from text and a store")
    .requiredOption('--encoder <encoder>', `measures importance and makes the vectors: ${ENCODER_HELP}`)
    .requiredOption('--corpus <path>', 'plain text, a document a line, or any annotated format')
    .requiredOption('--store <store>', 'the graph that the text is linked to')
    .requiredOption('--out <folder>', 'a new folder for the four files')
    .option('--valid <path>', 'the text of dev_corpus.txt (default: a seeded share of the documents)')
    .option('--encoding <name>', 'of the corpus, such as gb18030 or utf-16le (default: utf-8)')
    .option('--common-words', 'also link everyday words, as WordNet and HowNet call for')
    .option('--max-length <tokens>', 'about the longest line (default: 128)', positiveInteger)
    .option('--seed <n>', 'for the held-out share and the facts (default: 0)', wholeNumber);
  withDeviceOptions(withDetectionOptions(command))
    .addHelpText(
      'after',
      '\nExample:\n  kg pretrain dkplm-files --encoder bert-base-uncased --corpus text.txt --store graph --out files',
    )
    .action(async (options) =>
      print(
        command,
        await writeDkplmFiles({ ...options, ...interruptibleJob() }),
        ({ lines, mentions, width }) =>
          `Wrote ${lines.train} training and ${lines.valid} held-out lines with ${mentions} mentions, and vectors of width ${width}, to ${options.out}.`,
      ),
    );
}

export function registerDkplm(pretrain: Command): void {
  addMethod(pretrain, {
    method: 'dkplm',
    description: "DKPLM: inject a graph's facts at long-tail mentions and decode them, beside masked LM",
    example: '--encoder bert-base-uncased --corpus text.txt --store graph --out runs/dkplm',
    options: (command) =>
      withDetectionOptions(withLinkedOptions(command, 2048))
        .option('--entity-vectors <file>', "EasyNLP's entity_emb.txt, in place of --store")
        .option('--relation-vectors <file>', "EasyNLP's rel_emb.txt, in place of --store")
        .option('--mlm-weight <share>', "masked LM's share of the loss, from 0 to 1 (default: 0.5)", nonNegativeNumber)
        .option('--whole-word', 'hide all the tokens of a word together')
        .option('--negatives <n>', 'tokens drawn for the sampled softmax (default: 512)', positiveInteger)
        .option('--description-length <tokens>', 'where names and descriptions are cut (default: 32)', positiveInteger)
        .option('--shuffle-graph', 'a control: train on facts whose tails are dealt out at random'),
  });
  registerFiles(pretrain);
}
