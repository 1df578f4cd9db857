import type { Command } from 'commander';

// PLACEHOLDER
export function registerKgplm(pretrain: Command): void {
  void pretrain;
}
