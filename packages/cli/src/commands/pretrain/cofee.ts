import type { Command } from 'commander';

// PLACEHOLDER
export function registerCofee(pretrain: Command): void {
  void pretrain;
}
