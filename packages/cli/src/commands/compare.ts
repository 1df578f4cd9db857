import type { Command } from 'commander';

export function registerCompare(parent: Command): void {
  void parent;
}
