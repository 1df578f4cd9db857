import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as keplm from 'keplm/workflows';

it('names every export of the package in the manual', () => {
  const page = readFileSync(join(__dirname, '../../docs/library.md'), 'utf8');
  expect(Object.keys(keplm).filter((name) => !new RegExp(`\`${name}\\b`).test(page))).toEqual([]);
});
