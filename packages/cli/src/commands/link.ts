import type { Command } from 'commander';

export function registerLink(parent: Command): void {
  void parent;
}
