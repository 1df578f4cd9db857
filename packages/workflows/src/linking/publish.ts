import { existsSync, readdirSync, realpathSync, statSync } from 'node:fs';
import { mkdir, rename, rm } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';

export const realPath = (path: string): string => (existsSync(path) ? realpathSync(path) : resolve(path));

/** A file or a folder gets its name only when it is whole. */
export async function publish(path: string, write: (draft: string) => Promise<void>): Promise<void> {
  const target = realPath(path);
  const draft = `${target}.${process.pid}.part`;
  await mkdir(dirname(target), { recursive: true });
  try {
    await write(draft);
    await rename(draft, target);
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}

/** Whether a folder can be published there with nothing lost. */
export const isVacant = (path: string): boolean =>
  !existsSync(path) || (statSync(path).isDirectory() && readdirSync(path).length === 0);
