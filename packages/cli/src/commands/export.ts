import type { Command } from 'commander';

/** The `kg export` command, made on first use, so that each kind of export can add itself from its own file. */
export function exportCommand(program: Command): Command {
  return (
    program.commands.find((command) => command.name() === 'export') ??
    program.command('export').description('Write a store or a model in a form that other tools read')
  );
}
