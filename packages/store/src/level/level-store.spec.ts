import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { packagePath } from 'keplm/core';
import { scratchFolder } from 'keplm/testing';
import { Level } from 'level';
import { collect, stream, texts, triples } from '../testing/batches';
import { describeGraphStore } from '../testing/conformance';
import { hashId } from './interner';
import { openLevelStore } from './level-store';
import { hashLabel } from './stored-texts';

describeGraphStore('LevelDB', () => openLevelStore(scratchFolder(), { create: true }));

async function importInto(folder, ...batches) {
  const store = await openLevelStore(folder, { create: true });
  return store.import(stream(...batches)).finally(() => store.close());
}

async function entitiesOf(folder) {
  const store = await openLevelStore(folder);
  return (await collect(store.texts('entity')).finally(() => store.close())).map(({ id }) => id);
}

const bytesIn = (folder) =>
  readdirSync(folder, { recursive: true }).reduce((sum, file) => sum + statSync(join(folder, file)).size, 0);

/** A program that imports 20 MB of descriptions, and runs `atEnd` before its reader ends. */
const importer = (folder, atEnd = '') => `
  const { openLevelStore } = require(${JSON.stringify(packagePath('dist/store.js'))});
  async function* batches() {
    for (let i = 0; i < 20; i++) yield { kind: 'text', of: 'entity', texts: [{ id: 'e' + i, description: 'x'.repeat(1e6) }] };
    ${atEnd}
  }
  openLevelStore(${JSON.stringify(folder)}, { create: true })
    .then((store) => store.import(batches()).finally(() => store.close()))
    .catch((error) => console.log(error.code, error.message));`;

async function startStalledImport(folder) {
  const stall = 'console.log("waiting"); await new Promise((resolve) => setTimeout(resolve, 60000));';
  const child = spawn(process.execPath, ['-e', importer(folder, stall)]);
  await once(child.stdout, 'data');
  return () => child.kill('SIGKILL') && once(child, 'exit');
}

it('leaves no folder behind when the first import fails', async () => {
  const parent = scratchFolder();
  await expect(importInto(join(parent, 'new/store'), triples(['a r b']), new Error('bad'))).rejects.toThrow('bad');
  expect(readdirSync(parent)).toEqual([]);
});

it('creates nothing when asked to read a store that is not there', async () => {
  const folder = join(scratchFolder(), 'absent');
  await expect(openLevelStore(folder)).rejects.toMatchObject({ code: 'KG_NOT_FOUND' });
  expect(existsSync(folder)).toBe(false);
});

it('refuses to write into a folder that holds something else', async () => {
  const folder = scratchFolder();
  writeFileSync(join(folder, 'thesis.tex'), '');
  await expect(importInto(folder, triples(['a r b']))).rejects.toMatchObject({ code: 'KG_EXISTS' });
  expect(readdirSync(folder)).toEqual(['thesis.tex']);
});

it('is busy during an import, as it was after a kill, and then gives the space back', async () => {
  const folder = scratchFolder();
  await importInto(folder, triples(['a r b']));
  const kill = await startStalledImport(folder);
  await expect(openLevelStore(folder, { waitMs: 50 }).finally(kill)).rejects.toMatchObject({ code: 'KG_BUSY' });
  expect(await entitiesOf(folder)).toEqual(['a', 'b']);
  expect(bytesIn(folder)).toBeGreaterThan(4e6);
  await importInto(folder, triples(['a r c']));
  expect(await entitiesOf(folder)).toEqual(['a', 'b', 'c']);
  expect(bytesIn(folder)).toBeLessThan(1e6);
});

it('counts a killed first import as no store, and completes when run again', async () => {
  const folder = scratchFolder();
  const kill = await startStalledImport(folder);
  await kill();
  await expect(openLevelStore(folder)).rejects.toMatchObject({ code: 'KG_NOT_FOUND' });
  spawnSync(process.execPath, ['-e', importer(folder)]);
  expect(await entitiesOf(folder)).toHaveLength(20);
});

it('is as it was after writes fail, as they do on a full disk', async () => {
  const folder = scratchFolder();
  await importInto(folder, triples(['a r b']));
  const limited = ['-c', 'ulimit -f 2000; exec "$0" -e "$1"', process.execPath, importer(folder)];
  expect(spawnSync('sh', limited, { encoding: 'utf8' }).stdout).toMatch(/^KG_LIMIT .*disk has room/);
  expect(await entitiesOf(folder)).toEqual(['a', 'b']);
  spawnSync(process.execPath, ['-e', importer(folder)]);
  expect(await entitiesOf(folder)).toHaveLength(22);
});

it('lets a second user in when the first is done within the wait', async () => {
  const folder = scratchFolder();
  await importInto(folder, triples(['a r b']));
  expect((await Promise.all([entitiesOf(folder), entitiesOf(folder)])).flat()).toEqual(['a', 'b', 'a', 'b']);
});

it('takes no more space when an import is repeated', async () => {
  const folder = scratchFolder();
  const long = texts([{ id: 'a', name: 'n'.repeat(1e6), description: 'd'.repeat(1e6) }]);
  for (let round = 0; round < 4; round++) await importInto(folder, long);
  expect(bytesIn(folder)).toBeLessThan(2.5e6);
});

it('leaves a store that was copied in part as it is', async () => {
  const folder = scratchFolder();
  await importInto(folder, triples(['a r b']));
  rmSync(join(folder, 'graph.leveldb/CURRENT'));
  const before = bytesIn(folder);
  await expect(importInto(folder, triples(['a r c']))).rejects.toThrow('is damaged');
  expect(bytesIn(folder)).toBe(before);
});

it('opens a store of format 1', async () => {
  const folder = scratchFolder();
  const db = new Level(join(folder, 'graph.leveldb'), { valueEncoding: 'buffer' });
  const keys = JSON.parse(readFileSync(join(__dirname, '../testing/format-1.json'), 'utf8'));
  for (const [key, value] of Object.entries(keys)) await db.put(key, Buffer.from(value, 'base64'));
  await db.close();
  const store = await openLevelStore(folder);
  expect(await collect(store.triples({ head: 'a long entity id' }))).toEqual([
    { head: 'a long entity id', relation: 'P1', tail: 'Q2', split: 'train' },
    { head: 'a long entity id', relation: 'born', tail: '1867', split: 'train', literal: true },
  ]);
  const text = { id: 'Q2', name: 'Zürich', aliases: ['苏黎世'], types: ['city'] };
  expect(await store.describe('entity', ['Q2'])).toEqual([{ ...text, description: 'by a lake' }]);
  expect(await store.findByLabel('entity', 'ZURICH')).toEqual([text]);
  expect(await store.countNeighbors('Q2')).toBe(1);
  expect([...(await store.snapshot()).triples.test]).toEqual([1, 0, 2]);
  await store.close();
});

it('refuses a newer format', async () => {
  const folder = scratchFolder();
  const db = new Level(join(folder, 'graph.leveldb'));
  await db.put('manifest', '{"format":2}');
  await db.close();
  await expect(importInto(folder, triples(['a r b']))).rejects.toMatchObject({ code: 'KG_UNSUPPORTED' });
  await expect(openLevelStore(folder)).rejects.toThrow('has format 2');
});

it('keeps apart long ids whose hashes are equal', async () => {
  const seen = new Map();
  let [id, twin] = ['', undefined];
  for (let i = 0; twin === undefined; i++) {
    id = `entity/${(Math.imul(i, 2654435761) >>> 0).toString(36).padStart(9, '0')}`;
    twin = seen.get(hashId(id));
    seen.set(hashId(id), id);
  }
  const folder = scratchFolder();
  await importInto(folder, triples([[id, 'r', twin]]));
  expect(await entitiesOf(folder)).toEqual([id, twin]);
});

it('hashes labels by FNV-1a, as stores already written expect', () => {
  // The published FNV-1a value of "foobar".
  expect(hashLabel('FooBar')).toBe((0xbf9cf968 ^ 0xbf9c) & 0x7fffffff);
});
