import { Option, type Command } from 'commander';
import { pretrain, type PretrainOptions } from 'keplm/workflows';
import { fraction, nonNegativeNumber, positiveInteger, positiveNumber } from '../arguments';
import { print } from '../output';
import { showTraining, trainingOptions, withTrainingOptions } from '../training-options';
import { ENCODER_HELP, poolOption } from './encoder';

export function registerPretrain(program: Command): void {
  const command = program
    .command('pretrain')
    .description('Train a text encoder on a knowledge graph')
    .argument('<method>', 'kepler')
    .option('--encoder <encoder>', `where to start: ${ENCODER_HELP} (required)`)
    .option('--store <store>', 'the graph to train on')
    .option('--corpus <file>', "masked-LM text, a document a line (default: the training entities' texts)")
    .option('--max-length <tokens>', 'cut each text to this many tokens (default: 64)', positiveInteger)
    .option('--batch-tokens <n>', 'tokens of entity text in a step (default: up to 1,536)', positiveInteger)
    .addOption(new Option('--score <name>', 'TransE in L2 (the default) or L1').choices(['transe-l2', 'transe']))
    .addOption(poolOption())
    .option('--temperature <tau>', 'divides the scores before the softmax', positiveNumber)
    .option('--mlm-share <share>', 'masked-LM tokens as a share of --batch-tokens; 0 turns it off', nonNegativeNumber)
    .option('--mlm-weight <weight>', 'the weight of the masked-LM loss', positiveNumber)
    .option('--dropout <rate>', 'in the encoder (default: 0)', fraction);
  withTrainingOptions(command)
    .addHelpText(
      'after',
      '\nExample:\n  kg pretrain kepler --encoder sentence-transformers/all-MiniLM-L6-v2 --store graph --out runs/kepler --max-minutes 10',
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
