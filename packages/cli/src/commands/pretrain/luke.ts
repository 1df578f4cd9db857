import type { Command } from 'commander';

// PLACEHOLDER
export function registerLuke(pretrain: Command): void {
  void pretrain;
}
