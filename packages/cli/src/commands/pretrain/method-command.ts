import type { Command } from 'commander';
import {
  pretrain,
  type PretrainMethod,
  type PretrainOptions,
  type PretrainResult,
  type TrainingResult,
} from 'keplm/workflows';
import { print } from '../../output';
import { showTraining, trainingOptions, withTrainingOptions } from '../../training-options';
import { ENCODER_HELP } from '../encoder';

export interface MethodCommand<Method extends PretrainMethod> {
  method: Method;
  description: string;
  /** Adds the flags that only this method takes. */
  options(command: Command): Command;
  /** What follows `kg pretrain METHOD` in the help's example. */
  example: string;
  /** Lines to print after those that all training shares. */
  show?(result: PretrainResult<Method>): string;
}

/** Adds `kg pretrain METHOD`, with the flags that all the methods share. */
export function addMethod<Method extends PretrainMethod>(
  parent: Command,
  { method, description, options, example, show }: MethodCommand<Method>,
): void {
  const command = parent
    .command(method)
    .description(description)
    .option('--encoder <encoder>', `where to start: ${ENCODER_HELP} (required)`);
  withTrainingOptions(options(command))
    .addHelpText('after', `\nExample:\n  kg pretrain ${method} ${example}`)
    .action(async () => {
      const result = await pretrain<Method>({
        ...trainingOptions<PretrainOptions<Method>>(command, ['encoder']),
        method,
      });
      const training = result as TrainingResult & { encoder?: string };
      const folder = training.encoder && `The encoder is the Hugging Face folder ${training.encoder}.`;
      print(command, result, () => [showTraining(training), folder, show?.(result)].filter(Boolean).join('\n'));
    });
}
