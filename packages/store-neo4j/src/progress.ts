import type { JobControl } from 'keplm/core';

/** Shows a task for the length of `work`, which reports each amount as it gets it done. */
export async function withProgress<Result>(
  { reporter }: JobControl,
  label: string,
  total: number | undefined,
  work: (advance: (amount: number) => void) => Promise<Result>,
): Promise<Result> {
  const task = reporter?.task(label, total);
  let done = 0;
  task?.update(done);
  try {
    return await work((amount) => task?.update((done += amount)));
  } finally {
    task?.finish();
  }
}

export const sum = (numbers: readonly number[]): number => numbers.reduce((total, number) => total + number, 0);
