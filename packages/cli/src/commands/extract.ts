import type { Command } from 'commander';

// PLACEHOLDER
export function registerExtract(program: Command): void {
  void program;
}
