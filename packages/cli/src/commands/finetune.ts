import { Option, type Command } from 'commander';
import { KgError } from 'keplm/core';
import { finetune, type FinetuneOptions, type FinetuneResult, type KBertOptions } from 'keplm/workflows';
import { fraction, nonNegativeNumber, positiveInteger, positiveNumber, repeated, wholeNumber } from '../arguments';
import { print, table } from '../output';
import { showTraining, trainingOptions, withTrainingOptions } from '../training-options';
import { ENCODER_HELP } from './encoder';
import { withLayoutOptions } from './task-run';

const HELP = `
Tasks:
  classify      a label or a number for one text or a pair
  rank          the order of a question's answers
  tag           named entities, in BIO or BIOES tags; --head bio, span or mrc
  type          the types of a marked mention
  relation      the relation between two marked mentions; few-shot with --ways
  doc-relation  the relations between all the entities of a document
  joint         a sentence's entities, and the relations between them
  choice        one of a question's choices
  qa            the stretch of a passage that answers a question

Example:
  kg finetune classify --encoder bert-base-uncased --train train.tsv --valid dev.tsv --out runs/reviews`;

/** A comma in brackets is part of a label, as in SemEval's. */
const commaList = (text: string): string[] => text.split(/,(?![^(]*\))/).map((label) => label.trim());

export interface BackboneFlags extends Partial<KBertOptions> {
  kBert?: boolean;
  plainEncoder?: boolean;
  adapter?: string[];
  fusion?: 'concat' | 'sum';
}

function usage(problem: string, remedy: string): never {
  throw new KgError('KG_USAGE', problem, remedy);
}

function withBackbone(flags: FinetuneOptions & BackboneFlags): FinetuneOptions {
  const { adapter: adapters = [], fusion, kBert, plainEncoder, ...others } = flags;
  const { store, maxFacts, namesOnly, shuffleGraph, hardPositions, allVisible, ...options } = others;
  const graph = { store, maxFacts, namesOnly, shuffleGraph, hardPositions, allVisible };
  if (fusion && adapters.length === 0) usage('--fusion joins adapters, and there is none', 'Give --adapter');
  if (plainEncoder && (kBert || adapters.length > 0))
    usage('--plain-encoder does not combine with --k-bert or --adapter', 'Give one of them');
  if (kBert) {
    if (adapters.length > 0) usage('--k-bert and --adapter do not combine', 'Give one of them');
    if (store === undefined) usage('K-BERT needs a graph', 'Give --store');
    return { ...options, backbone: { kind: 'k-bert', ...graph, store } };
  }
  if (Object.values(graph).some(Boolean)) usage('Only K-BERT reads a graph', 'Give --k-bert, or leave out its flags');
  if (plainEncoder) return { ...options, backbone: { kind: 'plain' } };
  return adapters.length > 0 ? { ...options, backbone: { kind: 'adapters', adapters, fusion } } : options;
}

function showFinetuning(result: FinetuneResult): string {
  const { test } = result;
  const scores = test && table(['', ...Object.keys(test)], [['test      ', ...Object.values(test)]]);
  return [showTraining(result), scores].filter(Boolean).join('\n');
}

/** The flags of the data, the head and the training, which `kg compare` shares. */
export function withFinetuningOptions(command: Command): Command {
  command
    .option('--train <file>', 'labelled examples (required)')
    .option('--valid <file>', "picks the model to keep (default: a seeded share of --train's documents)")
    .option('--test <file>', 'scored once, by the model that was kept')
    .option('--valid-share <share>', 'of --train, to validate on (default: 0.1, up to 2,000 examples)', fraction)
    .option('--test-share <share>', 'of --train, to test on', fraction)
    .option('--limit <examples>', 'train on a seeded subset', positiveInteger)
    .option('--valid-limit <examples>', 'validate on a seeded subset', positiveInteger)
    .option('--test-limit <examples>', 'test on a seeded subset', positiveInteger)
    .option('--split-seed <n>', 'chooses those shares and subsets (default: 0)', wholeNumber)
    .option('--labels <list>', "in order, separated by commas (default: --train's, sorted)", commaList)
    .option('--regression', 'classify: predict a number (default: if some labels are fractions)')
    .option('--no-regression', 'classify: treat numbers as classes')
    .option('--head <name>', "one of the task's heads (default: its first)")
    .option('--ways <n>', 'relation: train few-shot, with this many relations in an episode', positiveInteger)
    .option('--shots <n>', 'the examples shown of each (default: 1)', positiveInteger)
    .option('--episodes <n>', 'the episodes of an epoch (default: 1,000)', positiveInteger)
    .option(
      '--max-span <words>',
      "tag --head span: the longest entity (default: fits 99.5% of --train's)",
      positiveInteger,
    )
    .option('--query <TYPE=TEXT>', 'tag --head mrc: describes a type; may be repeated (default: its name)', repeated)
    .option('--max-length <tokens>', 'the most tokens read together (default: 256; 384 for qa)', positiveInteger)
    .option('--batch-tokens <n>', 'the most tokens in a pass through the encoder (default: 512)', positiveInteger)
    .option('--head-rate <factor>', "multiplies --lr for the head's last layer (default: 10)", positiveNumber)
    .option('--dropout <rate>', "in the encoder and the head (default: the encoder's own)", fraction)
    .option('--weight-decay <rate>', "AdamW's (default: 0.01)", nonNegativeNumber)
    .option('--clip-norm <norm>', 'the largest gradient norm; 0 turns it off (default: 1)', nonNegativeNumber);
  return withTrainingOptions(withLayoutOptions(command));
}

/** Those of K-BERT's and K-Adapter's that it shares. */
export const withBackboneOptions = (command: Command): Command =>
  command
    .option('--store <store>', "K-BERT's graph: a store, or a file of triples")
    .option('--max-facts <n>', 'the most facts for one mention (default: 2)', positiveInteger)
    .option('--names-only', 'give no facts to everyday words')
    .option('--hard-positions', 'ablation: number the tokens as they lie, facts included')
    .option('--all-visible', 'ablation: let every token see every fact')
    .addOption(new Option('--fusion <how>', "joins adapters' states to the encoder's").choices(['concat', 'sum']));

export function registerFinetune(parent: Command): void {
  const command = parent
    .command('finetune')
    .description('Train an encoder for a task; kg eval and kg predict then take the run')
    .argument('<task>', 'see below')
    .option('--encoder <encoder>', `where to start: ${ENCODER_HELP} (required)`)
    .option('--adapter <run>', 'a run of kg pretrain k-adapter; may be repeated', repeated)
    .option('--plain-encoder', "leave out a LUKE, Entity-BERT or SPE model's own parts")
    .option('--k-bert', "splice facts of --store into the texts, here and in the run's predictions")
    .option('--shuffle-graph', "a control for K-BERT: deal the graph's facts out at random");
  withFinetuningOptions(withBackboneOptions(command))
    .addHelpText('after', HELP)
    .action(async (task: string) => {
      const options = withBackbone(trainingOptions(command, ['encoder', 'train']));
      print(command, await finetune({ ...options, task }), showFinetuning);
    });
}
