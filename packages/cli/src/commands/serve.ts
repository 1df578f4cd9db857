import type { Command } from 'commander';

// PLACEHOLDER
export function registerServe(program: Command): void {
  void program;
}
