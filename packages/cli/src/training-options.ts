import { Option, type Command } from 'commander';
import { DEVICE_NAMES, KgError } from 'keplm/core';
import type { TrainingResult } from 'keplm/workflows';
import { fraction, positiveInteger, positiveNumber, wholeNumber } from './arguments';
import { readConfig } from './config-file';
import { interruptibleJob } from './job';
import { table } from './output';

export function withDeviceOptions(command: Command): Command {
  return command
    .addOption(
      new Option('--device <name>', 'where the model runs (default: cpu); see kg doctor').choices(DEVICE_NAMES),
    )
    .option('--threads <n>', 'threads to use (default: every core)', positiveInteger);
}

/** The flags that every training command shares. */
export function withTrainingOptions(command: Command): Command {
  return withDeviceOptions(command)
    .option('--out <run>', 'the run folder to write (required)')
    .option('--resume', 'continue from the checkpoint in --out, or start afresh if there is none')
    .option('--overwrite', 'replace the run in --out')
    .option('--config <file>', 'a JSON object of flag names and values; flags given here win')
    .option('--seed <n>', 'the same seed and thread count give the same model (default: 0)', wholeNumber)
    .option('--epochs <n>', 'train this many epochs', positiveNumber)
    .option('--steps <n>', 'train this many steps', wholeNumber)
    .option('--max-minutes <minutes>', 'stop in time to finish by then, validation included', positiveNumber)
    .option('--patience <n>', 'stop after this many validations with no gain; 0 never does', wholeNumber)
    .option('--validate-every <epochs>', 'epochs between validations; may be a fraction', positiveNumber)
    .option('--batch-size <examples>', 'texts or directed queries in a step, for each MPI rank', positiveInteger)
    .option('--lr <rate>', 'the peak learning rate', positiveNumber)
    .addOption(
      new Option('--schedule <name>', 'linear takes the rate to zero at the end').choices(['constant', 'linear']),
    )
    .option('--warmup <share>', 'the share of training over which the rate rises', fraction)
    .option('--checkpoint-every <steps>', 'steps between checkpoints (default: about one a minute)', positiveInteger);
}

/** A training command's options: its `--config` file under its flags, with progress and Ctrl-C handling. */
export function trainingOptions<Options>(command: Command, required: string[] = []): Options {
  const { config, ...flags } = command.opts();
  const options = { ...(config !== undefined && readConfig(config, command)), ...flags };
  const missing = ['out', ...required].find((name) => options[name] === undefined);
  if (missing) throw new KgError('KG_USAGE', `--${missing} is required`, 'See --help');
  return { ...options, ...interruptibleJob() } as Options;
}

const STOPPED_BY: Record<TrainingResult['stoppedBy'], string> = {
  epochs: 'the last epoch',
  steps: 'the last step',
  time: 'the time limit',
  patience: 'a run of validations with no gain',
};

export function showTraining({
  run,
  steps,
  epochs,
  trainSeconds,
  stoppedBy,
  bestStep,
  validation,
}: TrainingResult): string {
  const lines = [
    `Trained ${steps} steps (${+epochs.toFixed(2)} epochs) in ${trainSeconds.toFixed(1)} s, until ${STOPPED_BY[stoppedBy]}.`,
    `${run} holds the model of step ${bestStep}.`,
  ];
  if (Object.keys(validation).length > 0)
    lines.push(table(['', ...Object.keys(validation)], [['validation', ...Object.values(validation)]]));
  return lines.join('\n');
}
