import type { Command } from 'commander';

/** Commander reports a missing flag before an unknown one, so `--stor` would get no "Did you mean --store?". */
export function checkRequiredOptionsLast(command: Command): void {
  command.commands.forEach(checkRequiredOptionsLast);
  for (const option of command.options.filter(({ mandatory }) => mandatory)) {
    option.makeOptionMandatory(false);
    command.hook('preAction', () => {
      if (command.getOptionValue(option.attributeName()) === undefined)
        command.error(`error: required option '${option.flags}' not specified`);
    });
  }
}
