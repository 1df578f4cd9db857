import { silentReporter, type JobControl, type ProgressTask, type Reporter } from 'keplm/core';
import { isSilenced, printable } from './output';

const BAR_CELLS = 20;
const CLEAR_LINE = '\r\x1b[K';

function formatDuration(seconds: number): string {
  if (seconds < 100) return `${Math.ceil(seconds)} s`;
  return seconds < 6000 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/** Redraws one line on a terminal, and writes an occasional line to a log. Quick tasks show nothing. */
function progressTask(label: string, total?: number): ProgressTask {
  const { stderr } = process;
  const interval = stderr.isTTY ? 200 : 15_000;
  const started = performance.now();
  let drawn = started;
  // A resumed job starts part-way, and that part took none of our time.
  let first: { done: number; time: number } | undefined;
  return {
    update(done, detail = '') {
      const now = performance.now();
      first ??= { done, time: now };
      if (now - drawn < interval) return;
      drawn = now;
      let state = done.toLocaleString('en-US');
      if (total) {
        const share = Math.min(1, done / total);
        const secondsLeft = (((now - first.time) / 1000) * Math.max(0, total - done)) / (done - first.done);
        const bar = '#'.repeat(Math.round(share * BAR_CELLS)).padEnd(BAR_CELLS, '.');
        state = `[${bar}] ${Math.floor(100 * share)}%`;
        if (Number.isFinite(secondsLeft)) state += `, ${formatDuration(secondsLeft)} left`;
      }
      const line = printable(`${label} ${state}  ${detail}`.trimEnd());
      stderr.write(stderr.isTTY ? CLEAR_LINE + line.slice(0, (stderr.columns || 80) - 1) : `${line}\n`);
    },
    finish() {
      if (stderr.isTTY && drawn > started) stderr.write(CLEAR_LINE);
    },
  };
}

export const terminalReporter: Reporter = isSilenced()
  ? silentReporter
  : {
      message: (text) => void process.stderr.write(`${process.stderr.isTTY ? CLEAR_LINE : ''}${printable(text)}\n`),
      task: progressTask,
    };

/** For work that has something to save: the first Ctrl-C asks it to stop cleanly, and a second ends the process. */
export function interruptibleJob(): Required<JobControl> {
  const controller = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM'] as const) {
    process.once(name, () => {
      terminalReporter.message('Stopping. Press Ctrl-C again to quit at once.');
      controller.abort();
    });
  }
  return { reporter: terminalReporter, signal: controller.signal };
}
