import type { Command } from 'commander';

export function registerKgBert(parent: Command): void {
  void parent;
}
