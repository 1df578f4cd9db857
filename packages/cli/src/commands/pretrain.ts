import { Option, type Command } from 'commander';
import { pretrain, type PretrainOptions } from 'keplm/workflows';
import { fraction, nonNegativeNumber, positiveInteger, positiveNumber } from '../arguments';
import { print } from '../output';
import { showTraining, trainingOptions, withTrainingOptions } from '../training-options';
import { ENCODER_HELP, poolOption } from './encoder';

export function registerPretrain(program: Command): void {
  const command = program
    .command('pretrain')
    .description('Train a text encoder on text or on a knowledge graph')
    .argument('<method>', 'mlm or kepler')
    .option('--encoder <encoder>', `where to start: ${ENCODER_HELP} (required)`)
    .option('--store <store>', 'the graph to train on')
    .option('--corpus <file>', "masked-LM text, a document a line (default: the training entities' texts)")
    .option('--max-length <tokens>', 'the most tokens read together (default: mlm 128, kepler 64)', positiveInteger)
    .option(
      '--batch-tokens <n>',
      'tokens in a pass through the encoder (default: mlm 512, kepler up to 1,536)',
      positiveInteger,
    )
    .option('--dropout <rate>', "in the encoder (default: mlm the encoder's own, kepler 0)", fraction)
    .option('--valid <file>', 'mlm: held-out text (default: a seeded share of the training text)')
    .option('--whole-word', 'mlm: hide all the tokens of a word together')
    .option('--weight-decay <rate>', "mlm: AdamW's (default: 0.01)", nonNegativeNumber)
    .option('--clip-norm <norm>', 'mlm: the largest gradient norm; 0 turns it off (default: 1)', nonNegativeNumber)
    .addOption(
      new Option('--score <name>', 'kepler: TransE in L2 (the default) or L1').choices(['transe-l2', 'transe']),
    )
    .addOption(poolOption())
    .option('--temperature <tau>', 'kepler: divides the scores before the softmax', positiveNumber)
    .option(
      '--mlm-share <share>',
      'kepler: masked-LM tokens as a share of --batch-tokens; 0 turns it off',
      nonNegativeNumber,
    )
    .option('--mlm-weight <weight>', 'kepler: the weight of the masked-LM loss', positiveNumber);
  withTrainingOptions(command)
    .addHelpText(
      'after',
      '\nExamples:\n  kg pretrain mlm --encoder bert-base-uncased --corpus text.txt --out runs/mlm --whole-word' +
        '\n  kg pretrain kepler --encoder sentence-transformers/all-MiniLM-L6-v2 --store graph --out runs/kepler --max-minutes 10',
    )
    .action(async (method: string) => {
      const result = await pretrain({ ...trainingOptions<PretrainOptions>(command, ['encoder']), method });
      print(
        command,
        result,
        () => `${showTraining(result)}\nThe encoder is the Hugging Face folder ${result.encoder}.`,
      );
    });
}
