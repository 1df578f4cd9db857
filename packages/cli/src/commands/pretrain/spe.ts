import type { Command } from 'commander';

// PLACEHOLDER
export function registerSpe(pretrain: Command): void {
  void pretrain;
}
