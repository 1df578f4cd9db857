import type { Command } from 'commander';

// PLACEHOLDER
export function registerWords(program: Command): void {
  void program;
}
