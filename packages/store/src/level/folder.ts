import { existsSync, mkdirSync, readdirSync, realpathSync, rmdirSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { KgError } from 'keplm/core';
import { Level } from 'level';

/** A folder is a store if it holds this one. */
const DATABASE = 'graph.leveldb';
const RETRY_MS = 25;

/** Under Node, `level` is `classic-level`, but its types leave out what browsers lack. */
export type Database = Level<string, Buffer> & { compactRange(start: string, end: string): Promise<void> };
const NodeLevel = Level as typeof Level & { destroy(location: string): Promise<void> };

export interface OpenOptions {
  /** Start a store where there is none. It comes to exist with its first finished import. */
  create?: boolean;
  /** How long to wait for another process to let the store go. Default 3,000. */
  waitMs?: number;
  /** Reads a graph whose split was cut short, to split it anew. The embedded store is never left so. */
  resplit?: boolean;
}

export interface StoreFolder {
  db: Database;
  /** With `discard`, also takes away the database and the folders that were made for it. */
  close(discard: boolean): Promise<void>;
}

/** A second try at a POSIX lock from the process that holds it would release it, so it must never reach LevelDB. */
const heldHere = new Set<string>();

export const isStoreFolder = (folder: string): boolean => existsSync(join(folder, DATABASE));

export function noStore(folder: string): KgError {
  return new KgError('KG_NOT_FOUND', `There is no store at ${folder}`, 'Check the path, or make one with kg import');
}

/** Turns LevelDB's failures into a message that a user can act on. */
export function storageError(folder: string, error: unknown): unknown {
  const { code, message, cause } = error as { code?: string; message?: string; cause?: unknown };
  if (code === 'LEVEL_DATABASE_NOT_OPEN' && cause) return storageError(folder, cause);
  if (code === 'LEVEL_CORRUPTION') return damagedStore(folder, message);
  if (code !== 'LEVEL_IO_ERROR') return error;
  const remedy = 'The store is as it was: make sure that its disk has room and can be written, then try again';
  return new KgError('KG_LIMIT', `The store at ${folder} cannot be used (${message})`, remedy, { cause: error });
}

export function damagedStore(folder: string, detail?: string): KgError {
  const remedy = 'Restore it from a copy, or import into a new folder';
  return new KgError('KG_BAD_INPUT', `The store at ${folder} is damaged (${detail})`, remedy);
}

function checkFolder(folder: string, create: boolean): void {
  const files = isStoreFolder(folder) ? readdirSync(join(folder, DATABASE)) : undefined;
  if (files?.includes('CURRENT')) return;
  // LevelDB would start afresh, and delete these.
  if (files?.some((file) => file.endsWith('.ldb'))) throw damagedStore(folder, 'its file CURRENT is missing');
  if (!create) throw noStore(folder);
  if (!files && existsSync(folder) && (!statSync(folder).isDirectory() || readdirSync(folder).length > 0)) {
    throw new KgError('KG_EXISTS', `${folder} is neither a store nor an empty folder`, 'Name a new or empty folder');
  }
}

/** Undefined while someone else has the database. */
async function tryOpen(location: string, create: boolean): Promise<Database | undefined> {
  if (heldHere.has(location)) return undefined;
  heldHere.add(location);
  const db = new Level<string, Buffer>(location, {
    valueEncoding: 'buffer',
    createIfMissing: create,
    // Most pages hold packed integers, on which Snappy spends more time than it saves.
    compression: false,
    writeBufferSize: 16 << 20,
    maxFileSize: 32 << 20,
  });
  try {
    await db.open();
    return db as Database;
  } catch (error) {
    heldHere.delete(location);
    if ((error as { cause?: { code?: string } }).cause?.code === 'LEVEL_LOCKED') return undefined;
    throw error;
  }
}

/** Removes `folder` and its parents up to `top`, for as long as they are empty. */
function removeEmptyFolders(folder: string, top: string): void {
  for (let path = folder; path.length >= top.length; path = dirname(path)) {
    if (!existsSync(path) || readdirSync(path).length > 0) return;
    rmdirSync(path);
  }
}

export async function openFolder(folder: string, { create = false, waitMs = 3000 }: OpenOptions): Promise<StoreFolder> {
  for (const deadline = Date.now() + waitMs; ; await sleep(RETRY_MS)) {
    checkFolder(folder, create);
    const firstMade = mkdirSync(resolve(folder), { recursive: true });
    const location = join(realpathSync(folder), DATABASE);
    const db = await tryOpen(location, create).catch((error) => Promise.reject(storageError(folder, error)));
    if (db) {
      const close = async (discard: boolean): Promise<void> => {
        if (db.status !== 'open') return;
        await db.close();
        // This fails, rightly, if a waiting process has taken the database over.
        if (discard) await NodeLevel.destroy(location).catch(() => undefined);
        if (discard && firstMade) removeEmptyFolders(resolve(folder), firstMade);
        heldHere.delete(location);
      };
      return { db, close };
    }
    if (Date.now() >= deadline) {
      const remedy = 'Wait for the command that is using it to finish, then try again';
      throw new KgError('KG_BUSY', `The store at ${folder} is busy`, remedy);
    }
  }
}
