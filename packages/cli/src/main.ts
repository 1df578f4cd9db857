import { readFileSync } from 'node:fs';
import { Command, CommanderError } from 'commander';
import { KgError, launchOf, packagePath } from 'keplm/core';
import { withRanks } from 'keplm/workflows';
import { COMMANDS } from './commands';
import { addGraphOption } from './graph-option';
import { terminalReporter } from './job';
import { isSilenced, printable } from './output';
import { checkRequiredOptionsLast } from './required-options';

const FAILED = 1;
const WRONG_CALL = 2;
const LINGER_MS = 500;
const SHARED_BY_RANKS = ['train', 'pretrain', 'finetune', 'eval'];

/** An address that is given where a file or an option belongs would be quoted back whole. */
const withoutCredentials = (text: string): string => text.replace(/((?:bolt|neo4j)[+sc]*:\/\/?)\S*@/gi, '$1…@');

function createProgram(): Command {
  const { version } = JSON.parse(readFileSync(packagePath('package.json'), 'utf8')) as { version: string };
  const program = new Command('kg')
    .description('Import and query knowledge graphs, train embeddings, and pretrain language models on them')
    .version(version)
    .helpCommand('help [command]', 'Show the help of a command')
    .option('--json', 'print one JSON document on stdout')
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ outputError: (text, write) => write(withoutCredentials(text)) })
    .exitOverride();
  if (isSilenced()) program.configureOutput({ writeOut: () => undefined, writeErr: () => undefined });
  for (const register of COMMANDS) register(program);
  checkRequiredOptionsLast(program);
  addGraphOption(program);
  return program;
}

function reportFailure(error: unknown, quietly = false): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : WRONG_CALL;
  // An operating-system error (a full disk, no permission) already names its cause and path. Anything else is a bug.
  const expected = error instanceof KgError || (error instanceof Error && 'syscall' in error);
  if (!quietly) console.error(expected ? `kg: ${printable(withoutCredentials(error.message))}` : error);
  return error instanceof KgError && error.code === 'KG_USAGE' ? WRONG_CALL : FAILED;
}

/** A command that ranks cannot share is left to the first of them. */
function leaveToLeader(args: string[]): 'run' | 'skip' {
  const launch = launchOf();
  const command = args.find((arg) => !arg.startsWith('-')) ?? '';
  if (!launch || SHARED_BY_RANKS.includes(command)) return 'run';
  if (launch.rank > 0) return 'skip';
  terminalReporter.message(`This command is not shared among ranks, so the first of ${launch.count} runs it alone.`);
  process.env.KG_MPI = 'off';
  return 'run';
}

/** Runs one command line and sets the exit code. */
export async function main(args: string[]): Promise<void> {
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    // `kg ... | head` closes the pipe early, and that is no failure.
    process.exit(error.code === 'EPIPE' ? 0 : reportFailure(error));
  });
  if (leaveToLeader(args) === 'skip') return;
  // Once the ranks have met, the leader hears of any failure. Until then each must speak for itself.
  let hasStarted = false;
  const run = async (): Promise<void> => {
    hasStarted = true;
    await createProgram().parseAsync(args, { from: 'user' });
  };
  try {
    await (launchOf() ? withRanks(run) : run());
  } catch (error) {
    process.exitCode = reportFailure(error, hasStarted && isSilenced());
    // Neo4j's driver never closes its socket to a server that did not answer its greeting.
    if (error instanceof KgError && error.code === 'KG_NETWORK') setTimeout(() => process.exit(), LINGER_MS).unref();
  }
}
