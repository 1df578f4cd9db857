import { Option, type Command } from 'commander';
import { KgError } from 'keplm/core';
import { finetune, type FinetuneOptions, type FinetuneResult } from 'keplm/workflows';
import { fraction, nonNegativeNumber, positiveInteger, positiveNumber, repeated, wholeNumber } from '../arguments';
import { print, table } from '../output';
import { showTraining, trainingOptions, withTrainingOptions } from '../training-options';
import { ENCODER_HELP } from './encoder';
import { withLayoutOptions } from './task-run';

const HELP = `
Tasks:
  classify  a label or a number for one text or a pair
  rank      the order of a question's answers
  tag       named entities, in BIO or BIOES tags
  type      the types of a marked mention
  relation  the relation between two marked mentions; few-shot with --ways
  choice    one of a question's choices
  qa        the stretch of a passage that answers a question

Example:
  kg finetune classify --encoder bert-base-uncased --train train.tsv --valid dev.tsv --out runs/reviews`;

/** A comma in brackets is part of a label, as in SemEval's. */
const commaList = (text: string): string[] => text.split(/,(?![^(]*\))/).map((label) => label.trim());

interface BackboneFlags {
  adapter?: string[];
  fusion?: 'concat' | 'sum';
}

function withBackbone({ adapter, fusion, ...options }: FinetuneOptions & BackboneFlags): FinetuneOptions {
  if (adapter?.length) return { ...options, backbone: { kind: 'adapters', adapters: adapter, fusion } };
  if (fusion) throw new KgError('KG_USAGE', '--fusion joins adapters, and there is none', 'Give --adapter');
  return options;
}

function showFinetuning(result: FinetuneResult): string {
  const { test } = result;
  const scores = test && table(['', ...Object.keys(test)], [['test      ', ...Object.values(test)]]);
  return [showTraining(result), scores].filter(Boolean).join('\n');
}

export function registerFinetune(parent: Command): void {
  const command = parent
    .command('finetune')
    .description('Train an encoder for a task; kg eval and kg predict then take the run')
    .argument('<task>', 'see below')
    .option('--encoder <encoder>', `where to start: ${ENCODER_HELP} (required)`)
    .option('--train <file>', 'labelled examples (required)')
    .option('--valid <file>', "picks the model to keep (default: a seeded share of --train's documents)")
    .option('--test <file>', 'scored once, by the model that was kept')
    .option('--valid-share <share>', 'of --train, to validate on (default: 0.1, up to 2,000 examples)', fraction)
    .option('--test-share <share>', 'of --train, to test on', fraction)
    .option('--limit <examples>', 'train on a seeded subset', positiveInteger)
    .option('--valid-limit <examples>', 'validate on a seeded subset', positiveInteger)
    .option('--split-seed <n>', 'chooses those shares and subsets (default: 0)', wholeNumber)
    .option('--labels <list>', "in order, separated by commas (default: --train's, sorted)", commaList)
    .option('--regression', 'classify: predict a number (default: if some labels are fractions)')
    .option('--no-regression', 'classify: treat numbers as classes')
    .option('--head <name>', "one of the task's heads (default: its first)")
    .option('--ways <n>', 'relation: train few-shot, with this many relations in an episode', positiveInteger)
    .option('--shots <n>', 'the examples shown of each (default: 1)', positiveInteger)
    .option('--episodes <n>', 'the episodes of an epoch (default: 1,000)', positiveInteger)
    .option('--max-length <tokens>', 'the most tokens read together (default: 256; 384 for qa)', positiveInteger)
    .option('--batch-tokens <n>', 'the most tokens in a pass through the encoder (default: 512)', positiveInteger)
    .option('--head-rate <factor>', "multiplies --lr for the head's last layer (default: 10)", positiveNumber)
    .option('--dropout <rate>', "in the encoder and the head (default: the encoder's own)", fraction)
    .option('--weight-decay <rate>', "AdamW's (default: 0.01)", nonNegativeNumber)
    .option('--clip-norm <norm>', 'the largest gradient norm; 0 turns it off (default: 1)', nonNegativeNumber)
    .option('--adapter <run>', 'a run of kg pretrain k-adapter; may be repeated', repeated)
    .addOption(new Option('--fusion <how>', "joins the adapters' states to the encoder's").choices(['concat', 'sum']));
  withTrainingOptions(withLayoutOptions(command))
    .addHelpText('after', HELP)
    .action(async (task: string) => {
      const options = withBackbone(trainingOptions(command, ['encoder', 'train']));
      print(command, await finetune({ ...options, task }), showFinetuning);
    });
}
