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
