import { dirname, join } from 'node:path';

/** A file that ships with the package, such as `dist/NAME.worker.js`. Right both in the sources and when built. */
export function packagePath(...segments: string[]): string {
  return join(dirname(require.resolve('keplm/package.json')), ...segments);
}
