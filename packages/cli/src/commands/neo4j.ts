import type { Command } from 'commander';

export function registerNeo4j(parent: Command): void {
  void parent;
}
