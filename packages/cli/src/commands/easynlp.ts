import { InvalidArgumentError, Option, type Command } from 'commander';
import { easyNlp, type EasyNlpResult } from 'keplm/workflows';
import { fraction, nonNegativeNumber, positiveInteger, positiveNumber, wholeNumber } from '../arguments';
import { interruptibleJob, terminalReporter } from '../job';
import { print, printable } from '../output';
import { withDeviceOptions } from '../training-options';

const EXAMPLE = `
Example:
  kg easynlp --mode=train --app_name=text_classify --tables=train.tsv,dev.tsv \\
    --input_schema=label:str:1,sent1:str:1 --first_sequence=sent1 --label_name=label --label_enumerate_values=0,1 \\
    --checkpoint_dir=./model --sequence_length=128 --micro_batch_size=32 \\
    --user_defined_parameters="pretrain_model_name_or_path=bert-base-uncased"`;

/** Those of EasyNLP's launcher and of PyTorch's, which mean nothing in one process, and the interval of its log. */
const IGNORED = [
  'logging_steps',
  'worker_count',
  'worker_cpu',
  'nproc_per_node',
  'nnodes',
  'node_rank',
  'local_rank',
  'master_addr',
  'master_port',
];

function integer(text: string): number {
  if (!/^-?\d+$/.test(text)) throw new InvalidArgumentError('Give a whole number.');
  return Number(text);
}

function logLines(result: EasyNlpResult): string[] {
  if (result.mode === 'predict') return [`Wrote ${result.examples} predictions to ${result.out}`];
  if (result.mode === 'train') {
    const { accuracy, loss, mlmLoss = loss, mlmAccuracy } = result.validation;
    const scores = Object.entries({ 'Eval loss': mlmLoss, Accuracy: mlmAccuracy, 'Best score': accuracy });
    return [
      ...scores.flatMap(([name, value]) => (value === undefined ? [] : [`${name}: ${value}`])),
      `Saved the model of step ${result.bestStep} to ${result.run}`,
    ];
  }
  const { seconds, examples, labels, metrics } = result;
  return [
    `Inference time = ${seconds.toFixed(2)}s, [${((1000 * seconds) / examples).toFixed(4)} ms / sample]`,
    `Eval loss: ${metrics.loss}`,
    `Accuracy: ${metrics.accuracy}`,
    // With one label for each example, micro F1 is the accuracy.
    ...(labels.length === 2
      ? [`F1: ${metrics.f1}`]
      : [`Macro F1: ${metrics.macroF1}`, `Micro F1: ${metrics.accuracy}`]),
  ];
}

/** In local time, as Python's logging writes it: 2024-11-30 18:05:09,042. */
function timestamp(): string {
  const now = new Date();
  const local = new Date(now.getTime() - 60_000 * now.getTimezoneOffset());
  return local.toISOString().slice(0, -1).replace('T', ' ').replace('.', ',');
}

const showLog = (result: EasyNlpResult): string =>
  logLines(result)
    .map((line) => `[${timestamp()} INFO] ${printable(line)}`)
    .join('\n');

export function registerEasyNlp(parent: Command): void {
  const command = parent
    .command('easynlp')
    .description("Run a command of EasyNLP's, with its flags, tables and prediction files")
    .option('--mode <mode>', 'train (the default), evaluate or predict')
    .option('--app_name <name>', 'text_classify (the default) or language_modeling')
    .option('--tables <files>', 'separated by commas: the first is for training, and the last for all else')
    .option('--input_schema <columns>', 'name:type:length for each column, separated by commas')
    .option('--skip_first_line', 'the tables have a header')
    .option('--first_sequence <column>', 'the text')
    .option('--second_sequence <column>', 'the second text of a pair')
    .option('--label_name <column>', 'the label')
    .option('--label_enumerate_values <labels>', 'separated by commas, or a file with one a line (default: 0,1)')
    .option('--checkpoint_path, --checkpoint_dir <run>', 'written by train, and read by the other modes')
    .option(
      '--user_defined_parameters <items>',
      'pretrain_model_name_or_path=, entity_emb_file=, rel_emb_file=, kg_file=',
    )
    .option('--learning_rate <rate>', 'at its peak (default: 5e-5)', positiveNumber)
    .option('--epoch_num <n>', '(default: 3)', positiveNumber)
    .option('--random_seed <n>', '(default: 1234)', wholeNumber)
    .option('--sequence_length <tokens>', '(default: 16)', positiveInteger)
    .option('--train_batch_size, --micro_batch_size <examples>', '(default: 2)', positiveInteger)
    .option('--gradient_accumulation_steps <n>', 'batches in an update (default: 1)', positiveInteger)
    .option('--save_checkpoint_steps <n>', 'updates between validations (default: only at the end)', positiveInteger)
    .option('--weight_decay <rate>', '(default: 1e-4)', nonNegativeNumber)
    .option('--warmup_proportion <share>', '(default: 0.1)', fraction)
    .option('--max_grad_norm <norm>', '(default: 1)', nonNegativeNumber)
    .addOption(new Option('--optimizer_type <name>', 'there is one').choices(['AdamW']))
    .option('--worker_gpu <n>', 'above 0, use a CUDA card if there is one', integer)
    .option('--outputs <file>', 'the predictions')
    .option('--output_schema <columns>', 'of predictions, probabilities, logits, output and id')
    .option('--append_cols <columns>', 'input columns to copy after those')
    .option('--raw', 'do not escape fields that a spreadsheet would run as formulas')
    .option('--resume', 'continue from the checkpoint in --checkpoint_dir')
    .option('--overwrite', 'replace the run in --checkpoint_dir');
  for (const name of IGNORED) command.addOption(new Option(`--${name} <value>`).hideHelp());
  withDeviceOptions(command)
    .addHelpText('after', EXAMPLE)
    .action(async () => {
      const flags = command.opts();
      const isTraining = (flags.mode ?? 'train') === 'train';
      const control = isTraining ? interruptibleJob() : { reporter: terminalReporter };
      print(command, await easyNlp({ ...flags, ...control }), showLog);
    });
}
