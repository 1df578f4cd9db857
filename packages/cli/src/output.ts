import type { Command } from 'commander';
import { launchOf } from 'keplm/core';
import stringWidth from 'string-width';

export type Cell = string | number | undefined;

/** Of several ranks, the first alone prints. */
export const isSilenced = (): boolean => Boolean(launchOf()?.rank);

/** Shows control characters as escapes, so that a name from a dump cannot drive the terminal. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\u2028\u2029]/gu, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

function formatCell(cell: Cell = ''): string {
  if (typeof cell === 'string') return printable(cell);
  return Number.isInteger(cell) ? cell.toLocaleString('en-US') : cell.toFixed(Math.abs(cell) < 100 ? 4 : 1);
}

/** Aligned columns, numbers to the right. */
export function table(header: string[], rows: Cell[][]): string {
  const lines = [header, ...rows].map((row) => row.map(formatCell));
  const widths = header.map((_, column) =>
    lines.reduce((most, line) => Math.max(most, stringWidth(line[column] ?? '')), 0),
  );
  const numeric = header.map((_, column) => rows.some((row) => typeof row[column] === 'number'));
  const pad = (text: string, column: number): string => {
    const gap = ' '.repeat(widths[column] - stringWidth(text));
    return numeric[column] ? gap + text : text + gap;
  };
  return lines.map((line) => line.map(pad).join('  ').trimEnd()).join('\n');
}

/** Prints a command's result: as JSON under `--json`, and otherwise as `forPeople` words it. */
export function print<Result>(command: Command, result: Result, forPeople: (result: Result) => string): void {
  if (isSilenced()) return;
  process.stdout.write(`${command.optsWithGlobals().json ? JSON.stringify(result) : forPeople(result)}\n`);
}
