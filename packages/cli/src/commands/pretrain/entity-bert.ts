import type { Command } from 'commander';

// PLACEHOLDER
export function registerEntityBert(pretrain: Command): void {
  void pretrain;
}
