import type { Command } from 'commander';

// PLACEHOLDER
export function registerErica(pretrain: Command): void {
  void pretrain;
}
