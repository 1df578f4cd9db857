import { appendFileSync, statSync, truncateSync } from 'node:fs';
import type { Metrics } from './method';

/** A line of JSON for each validation, and for the mean losses of each stretch of steps. */
export class MetricsLog {
  private sums: Metrics = {};
  private steps = 0;

  /** Lines past `bytes` were written after the checkpoint, and their steps are about to be done again. */
  constructor(
    private readonly path: string,
    bytes: number,
  ) {
    appendFileSync(path, '');
    truncateSync(path, Math.min(bytes, this.bytes));
  }

  get bytes(): number {
    return statSync(this.path).size;
  }

  addLosses(losses: Metrics): void {
    for (const [name, loss] of Object.entries(losses)) this.sums[name] = (this.sums[name] ?? 0) + loss;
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
    appendFileSync(this.path, `${JSON.stringify(line)}\n`);
  }
}
