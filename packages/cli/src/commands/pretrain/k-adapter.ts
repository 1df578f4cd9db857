import type { Command } from 'commander';

export function registerKAdapter(parent: Command): void {
  void parent;
}
