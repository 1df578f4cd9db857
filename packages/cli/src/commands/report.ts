import type { Command } from 'commander';

// PLACEHOLDER
export function registerReport(program: Command): void {
  void program;
}
