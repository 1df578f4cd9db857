import type { Command } from 'commander';

/** Each adds its commands to `kg`, in the order that `--help` shows. */
export const COMMANDS: ((program: Command) => void)[] = [];
