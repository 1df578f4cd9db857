import { KgError, silentReporter, type JobControl } from 'keplm/core';
import type { List } from './steps';

const AT_ONCE = 128;

/** The items a few at a time, with progress, until the job is stopped. */
export function* chunksOf<Item>(
  items: List<Item>,
  label: string,
  { reporter = silentReporter, signal }: JobControl,
): Generator<Item[]> {
  const progress = reporter.task(label, items.length);
  try {
    for (let first = 0; first < items.length; first += AT_ONCE) {
      if (signal?.aborted) throw new KgError('KG_INTERRUPTED', `${label} was stopped`, 'Run it again');
      const length = Math.min(AT_ONCE, items.length - first);
      yield Array.from({ length }, (_, at) => items.get(first + at));
      progress.update(first + length);
    }
  } finally {
    progress.finish();
  }
}
