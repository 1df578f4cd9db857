import type { Command } from 'commander';

export function registerEasyNlp(parent: Command): void {
  void parent;
}
