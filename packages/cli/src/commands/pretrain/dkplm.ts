import type { Command } from 'commander';

export function registerDkplm(parent: Command): void {
  void parent;
}
