// What the tests of every package share. They import it as `keplm/testing`.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export const KG = join(__dirname, '../../dist/kg.js');

const folders = [];
afterAll(() => folders.forEach((folder) => rmSync(folder, { recursive: true, force: true })));

/** An empty folder that is removed when the test file ends. */
export function scratchFolder() {
  folders.push(mkdtempSync(join(tmpdir(), 'keplm-')));
  return folders.at(-1);
}

export function scratchFile(name, content) {
  const path = join(scratchFolder(), name);
  writeFileSync(path, content);
  return path;
}

/** Runs the built command line. */
export function kg(args, options = {}) {
  return spawnSync(process.execPath, [KG, ...args.map(String)], { encoding: 'utf8', maxBuffer: 2 ** 28, ...options });
}

/** Runs a command that must succeed, and returns its JSON document. */
export function kgJson(args, options = {}) {
  const { status, stdout, stderr } = kg(['--json', ...args], options);
  if (status !== 0) throw new Error(`kg ${args.join(' ')} exited with ${status}:\n${stderr}`);
  return JSON.parse(stdout);
}

/** Tests on public data sets run only where KG_DATA_DIR names the folder that holds them. */
export const describeWithData = process.env.KG_DATA_DIR ? describe : describe.skip;
export const dataPath = (...segments) => join(process.env.KG_DATA_DIR ?? '', ...segments);

/** The devices to test beside cpu, as KG_TEST_DEVICES lists them. One that is missing fails its tests. */
export const EXTRA_DEVICES = (process.env.KG_TEST_DEVICES ?? '').split(',').filter((name) => name && name !== 'cpu');

/** Each value is within `tolerance` of the expected one, relative to the largest expected magnitude or to 1. */
export function expectClose(actual, expected, tolerance = 1e-5) {
  expect(actual.length).toBe(expected.length);
  const scale = Array.from(expected).reduce((most, value) => Math.max(most, Math.abs(value)), 1);
  const worst = Array.from(expected).reduce((most, value, at) => Math.max(most, Math.abs(value - actual[at])), 0);
  expect(worst / scale).toBeLessThanOrEqual(tolerance);
}
