/**
 * Defers loading a job's module until it is called. TensorFlow.js alone takes longer to load than a query takes to
 * run, so no job may pay for another's libraries.
 */
export function lazy<Args extends unknown[], Result>(
  load: () => Promise<(...args: Args) => Promise<Result>>,
): (...args: Args) => Promise<Result> {
  return async (...args) => (await load())(...args);
}
