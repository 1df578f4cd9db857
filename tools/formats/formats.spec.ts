import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { brotliDecompressSync } from 'node:zlib';
import { scratchFolder } from 'keplm/testing';

/** Another processor rounds otherwise. */
const roughly = (_, value) => (typeof value === 'number' ? expect.closeTo(value, 3) : value);

it.each(readdirSync(__dirname).filter((file) => file.endsWith('.tar.br')))(
  'the store and runs of %s give the answers that they gave when written, and resume',
  (file) => {
    const cwd = scratchFolder();
    execFileSync('tar', ['-x'], { cwd, input: brotliDecompressSync(readFileSync(join(__dirname, file))) });
    const expected = JSON.parse(readFileSync(join(cwd, 'answers.json'), 'utf8'), roughly);
    const printed = execFileSync(process.execPath, [join(__dirname, 'open.mjs')], { cwd, encoding: 'utf8' });
    const { answers, resumedFrom } = JSON.parse(printed);
    expect(answers).toMatchObject(expected);
    expect(new Set(Object.values(resumedFrom))).toEqual(new Set([3]));
  },
);
