import { readFileSync } from 'node:fs';
import type { Command } from 'commander';
import { KgError } from 'keplm/core';
import { addressOfGraph } from 'keplm/workflows';

const hasOption = (command: Command, name: string): boolean => command.options.some(({ long }) => long === `--${name}`);

function addTo(command: Command): void {
  command.commands.forEach(addTo);
  if (!hasOption(command, 'store')) return;
  command.option('--graph <name>', 'where --store is a bolt:// or neo4j:// address, which graph (default: default)');
}

/** A setting of a `--config` file. What is wrong with the file is left for the command itself to say. */
function configured(file: string | undefined, name: string): string | undefined {
  if (file === undefined) return undefined;
  try {
    const config = JSON.parse(new TextDecoder().decode(readFileSync(file))) as object;
    const found = Object.entries(config).findLast(([key]) => key.replace(/[-_]/g, '').toLowerCase() === name);
    return found && String(found[1]);
  } catch {
    return undefined;
  }
}

/** Workflows take the graph as a part of the address, and must not see a `graph` setting. */
function foldGraphIntoStore(command: Command): void {
  if (!hasOption(command, 'store')) return;
  const flags = command.opts<{ store?: string; graph?: string; config?: string }>();
  const inConfig = configured(flags.config, 'graph');
  const { store = configured(flags.config, 'store'), graph = inConfig } = flags;
  delete flags.graph;
  // Flags are laid over the file, so this hides its setting.
  if (inConfig !== undefined) flags.graph = undefined;
  if (store !== undefined) flags.store = addressOfGraph(store, graph);
  else if (graph !== undefined) throw new KgError('KG_USAGE', '--graph names a graph of --store', 'Give --store too');
}

/** Gives `--graph` to every command that has `--store`. */
export function addGraphOption(program: Command): void {
  addTo(program);
  program.hook('preAction', (_, command) => foldGraphIntoStore(command));
}
