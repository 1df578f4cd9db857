import { appendFileSync, statSync, truncateSync } from 'node:fs';
import { ranks } from 'keplm/core';
import { addLosses } from './data-parallel';
import type { Metrics } from './method';

/** A line of JSON for each validation, and for the mean losses of each stretch of steps. The leader keeps it. */
export class MetricsLog {
  private sums: Metrics = {};
  private steps = 0;
  private readonly isKept = ranks().rank === 0;

  /** Lines past `bytes` were written after the checkpoint, and their steps are about to be done again. */
  constructor(
    private readonly path: string,
    bytes: number,
  ) {
    if (!this.isKept) return;
    appendFileSync(path, '');
    truncateSync(path, Math.min(bytes, this.bytes));
  }

  get bytes(): number {
    return this.isKept ? statSync(this.path).size : 0;
  }

  addLosses(losses: Metrics): void {
    addLosses(this.sums, losses);
    this.steps++;
  }

  /** Writes the mean losses since the last such line, if there are any. */
  flushLosses(position: Metrics): void {
    if (this.steps === 0) return;
    const losses = Object.fromEntries(Object.entries(this.sums).map(([name, sum]) => [name, sum / this.steps]));
    this.write({ event: 'train', ...position, losses });
    this.sums = {};
    this.steps = 0;
  }

  write(line: object): void {
    if (this.isKept) appendFileSync(this.path, `${JSON.stringify(line)}\n`);
  }
}
