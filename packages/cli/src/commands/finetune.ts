import type { Command } from 'commander';

export function registerFinetune(parent: Command): void {
  void parent;
}
