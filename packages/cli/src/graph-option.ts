import type { Command } from 'commander';
import { KgError } from 'keplm/core';
import { addressOfGraph } from 'keplm/workflows';
import { readConfig } from './config-file';

const hasOption = (command: Command, name: string): boolean => command.options.some(({ long }) => long === `--${name}`);

function addTo(command: Command): void {
  command.commands.forEach(addTo);
  if (!hasOption(command, 'store')) return;
  command.option('--graph <name>', 'where --store is a bolt:// or neo4j:// address, which graph (default: default)');
}

/** Workflows take the graph as a part of the address, and must not see a `graph` setting. */
function foldGraphIntoStore(command: Command): void {
  if (!hasOption(command, 'store')) return;
  const flags = command.opts<{ store?: string; graph?: string; config?: string }>();
  const configured = flags.config === undefined ? {} : readConfig(flags.config, command);
  const { store = configured.store, graph = configured.graph } = flags;
  delete flags.graph;
  // Flags are laid over the file, so this hides its setting.
  if (configured.graph !== undefined) flags.graph = undefined;
  if (store !== undefined) flags.store = addressOfGraph(store, graph);
  else if (graph !== undefined) throw new KgError('KG_USAGE', '--graph names a graph of --store', 'Give --store too');
}

/** Gives `--graph` to every command that has `--store`. */
export function addGraphOption(program: Command): void {
  addTo(program);
  program.hook('preAction', (_, command) => foldGraphIntoStore(command));
}
